"""From sentence scores to a summary, with trigram blocking (Liu and Lapata 2019, section 4.2).

BertSum stops short when blocking leaves too few sentences, and writes them by score. Here the count is met where the
document allows, and the sentences keep their order.
"""

import re
from collections.abc import Sequence

from minisum.text.language import HIRAGANA, is_japanese
from minisum.text.words import words

# MeCab makes words of particles and endings, and three in a row (し て いる) are shared by any two sentences.
_GRAMMAR = re.compile(f"[{HIRAGANA}]+")


def select(sentences: Sequence[str], scores: Sequence[float], count: int, block_trigrams: bool = True) -> list[int]:
    """The indices of the best `count` distinct sentences, in document order. The earlier wins a tie.

    A sentence that shares three words in a row with a better one is used only to make up the count, and one with no
    words only if the document has no others.
    """
    japanese = is_japanese("\n".join(sentences))
    chosen: list[int] = []
    blocked: list[int] = []
    wordless: list[int] = []
    visited: set[str] = set()
    said: set[tuple[str, str, str]] = set()
    for index in sorted(range(len(sentences)), key=lambda index: -scores[index]):
        if len(chosen) >= count:
            break
        sentence = " ".join(sentences[index].split())  # the same sentence may be wrapped in two ways
        if sentence in visited:
            continue
        visited.add(sentence)
        tokens = words(sentence, japanese)
        content = [token for token in tokens if not _GRAMMAR.fullmatch(token)] if japanese else tokens
        trigrams = set(zip(content, content[1:], content[2:]))
        if not tokens:
            wordless.append(index)
        elif block_trigrams and not said.isdisjoint(trigrams):
            blocked.append(index)
        else:
            chosen.append(index)
            said |= trigrams
    return sorted((chosen + blocked or wordless)[:count])
