"""Learning a WordPiece vocabulary: start from characters, and keep merging the commonest pair of neighbours.

The score of a pair is its frequency, as in BPE (Sennrich et al. 2016). WordPiece is often described with a likelihood
score, count(ab) / (count(a) count(b)), but that spends the vocabulary on rare strings: with 4,000 pieces learned
from 300 CNN articles, held-out articles took 3.20 pieces a word by likelihood and 1.30 by frequency.

A piece that later merges have swallowed everywhere, as `peop` is by `people`, gives up its place.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from operator import add
from pathlib import Path

from .base import TokenizerError
from .mecab import MecabWords
from .wordpiece import MAX_WORD_LENGTH, WordPiece
from .words import BertWords

RESERVED = [*WordPiece.SPECIALS, "[unused0]", "[unused1]", "[unused2]"]


def train_wordpiece(texts: Iterable[str], size: int, japanese: bool, mecab_dict: str | Path | None = None) -> WordPiece:
    """A vocabulary of `size` pieces, or fewer if no pair is left that occurs twice."""
    splitter: BertWords | MecabWords = BertWords(lowercase=True, strip_accents=True)
    if japanese:
        splitter = MecabWords(Path(mecab_dict).resolve() if mecab_dict else None)
    elif mecab_dict:
        raise TokenizerError("MeCab is used only for Japanese text; leave out --mecab-dict")
    counts = _count_words(texts, splitter)
    if not counts:
        raise TokenizerError("there are no words to learn a vocabulary from; give some text")

    # Any character may start a word; those seen inside one may also continue it.
    alphabet = sorted(set("".join(counts))) + sorted("##" + c for c in set("".join(word[1:] for word in counts)))
    room = size - len(RESERVED) - len(alphabet)
    if room < 0:
        raise TokenizerError(f"{size} pieces cannot hold this text's characters; ask for at least {size - room}")
    learned = _learn_pieces(counts, alphabet, room)
    return WordPiece(list(dict.fromkeys(RESERVED + alphabet + learned)), splitter)


def _count_words(texts: Iterable[str], splitter: BertWords | MecabWords) -> Counter[str]:
    chunks: Counter[str] = Counter()
    for text in texts:
        chunks.update(splitter.chunks(text))
    counts: Counter[str] = Counter()
    for chunk, count in chunks.items():
        for word in splitter.words(chunk):
            counts[word[:MAX_WORD_LENGTH]] += count
    return counts


def _learn_pieces(counts: Counter[str], alphabet: list[str], room: int) -> list[str]:
    """At most `room` merged pieces, the most used first.

    Counting all pairs after each merge would take hours. But a merge changes only the words that hold its pair, and in
    them only the pairs on either side of it: x a b y loses xa and by, and gains x(ab) and (ab)y. So the counts are
    kept, with an index from each pair to its words. An old pair's count can only fall, so the heap may overrate it:
    such an entry is corrected when it reaches the top.

    Each piece is written as one character, its code. A word and a pair are then strings, and a merge is `replace`.
    """
    pieces = {chr(number): piece for number, piece in enumerate(alphabet)}
    codes = {piece: code for code, piece in pieces.items()}
    words = [codes[word[0]] + "".join([codes["##" + c] for c in word[1:]]) for word in counts]
    weights = list(counts.values())

    pair_counts: defaultdict[str, int] = defaultdict(int)
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for index, word in enumerate(words):
        for pair in map(add, word, word[1:]):
            pair_counts[pair] += weights[index]
            holders[pair].append(index)
    heap = [(-count, pair) for pair, count in pair_counts.items()]  # ties go to the lower codes: no chance is involved
    heapify(heap)

    uses: Counter[str] = Counter()  # of each merged piece that still occurs
    while heap and len(uses) < room:
        negative_count, pair = heappop(heap)
        if pair_counts[pair] != -negative_count:
            heappush(heap, (-pair_counts[pair], pair))
            continue
        if pair_counts[pair] < 2:
            break
        a, b, ab = pair[0], pair[1], chr(len(pieces))
        pieces[ab] = pieces[a] + pieces[b].removeprefix("##")
        new_pairs, merged = set(), 0
        for index in holders.pop(pair):
            word, weight = words[index], weights[index]
            while (at := word.find(pair)) >= 0:
                x, y = word[:at][-1:], word[at + 2 : at + 3]
                for neighbour, lost, gained in (x, x + a, x + ab), (y, b + y, ab + y):
                    if neighbour:
                        pair_counts[lost] -= weight
                        pair_counts[gained] += weight
                        holders[gained].append(index)
                        new_pairs.add(gained)
                words[index] = word = word.replace(pair, ab, 1)
                merged += weight
        for gained in new_pairs:
            heappush(heap, (-pair_counts[gained], gained))
        uses[ab] = merged
        for part in pair:
            uses[part] -= merged
            if uses[part] <= 0:
                del uses[part]

    # On a small corpus there is room for the swallowed pieces too, and they help with new words.
    best = sorted(list(pieces)[len(alphabet) :], key=lambda code: -uses[code])
    return [pieces[code] for code in best[:room]]
