"""Sentence splitting by rule, for English, Japanese, Korean and Chinese alike.

A sentence is a span of the text as its author wrote it. The layout gives blocks (layout.py), punctuation divides them
(stops.py), and whatever is still too long to be a sentence is cut into pieces here.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from minisum.text.language import HAN, KANA
from minisum.text.layout import LINE_BREAKS, Span, blocks
from minisum.text.stops import sentence_ends

# In characters. Japanese and Chinese say as much in half of each.
_LONGEST_SENTENCE = 1000
_LONGEST_WITHOUT_COMMAS = 360
_PIECE = 140
_LONGEST_URL = 4000

_UNSPACED = f"[{HAN}{KANA}\u3001-\u303f\uff01-\uff60]"
_UNSPACED_RUN = re.compile(f"{_UNSPACED}{{8}}")
_UNSPACED_PAIR = re.compile(f"{_UNSPACED}{{2}}")
_WORD_CHARACTER = re.compile(r"[^\W_]")
_COMMA = re.compile(r"[,;]\s|[、，；]")
_ADDRESS = re.compile(r"://\S+")
_CUTS = [re.compile(rf".*(?:{_COMMA.pattern})", re.DOTALL), re.compile(r".*\s", re.DOTALL)]  # the best kind first
_REST_OF_WORD = re.compile(f"[!-~]{{0,{_LONGEST_URL}}}")
_WHITE_SPACE = re.compile(r"\s+")
_LINE_BREAK = re.compile(f"[{LINE_BREAKS}]")


def split_sentences(text: str) -> list[str]:
    """The sentences of a text, in order, each an exact part of it with no white space at either end."""
    return [text[start:end] for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> list[Span]:
    """Where each sentence starts and ends.

    Only white space, a byte-order mark and stretches with no letter or digit (rules, fences) fall between them. Those
    stretches are kept when the text has nothing else.
    """
    text = text.replace("\ufeff", " ")
    spans = []
    for block_start, block_end in blocks(text):
        ends = [block_start, *sentence_ends(text, block_start, block_end), block_end]
        if len(ends) > 2 and not _WORD_CHARACTER.search(text, ends[-2], block_end):
            del ends[-2]  # a last emoji or quotation mark stays with its sentence
        for start, end in pairwise(ends):
            for left, right in pairwise([start, *_cuts(text, start, end), end]):
                piece = text[left:right].lstrip()
                if piece:
                    spans.append((right - len(piece), right - len(piece) + len(piece.rstrip())))
    return [span for span in spans if _WORD_CHARACTER.search(text, *span)] or spans


def one_line(sentence: str) -> str:
    """Undo hard wrapping: a line break becomes a space, or nothing between two Japanese or Chinese characters."""

    def unwrap(gap: re.Match[str]) -> str:
        if not _LINE_BREAK.search(gap[0]):
            return gap[0]
        neighbours = sentence[gap.start() - 1 : gap.start()] + sentence[gap.end() : gap.end() + 1]
        return "" if _UNSPACED_PAIR.match(neighbours) else " "

    return _WHITE_SPACE.sub(unwrap, sentence) if _LINE_BREAK.search(sentence) else sentence


def _cuts(text: str, start: int, end: int) -> Iterator[int]:
    """Where to cut a span that is too long for one sentence, such as a transcript with no punctuation."""
    if end - start <= _LONGEST_WITHOUT_COMMAS // 2:
        return
    density = 2 if _UNSPACED_RUN.search(text, start, end) else 1
    limit = _LONGEST_SENTENCE if _COMMA.search(text, start, end) else _LONGEST_WITHOUT_COMMAS
    addresses = min(sum(map(len, _ADDRESS.findall(text, start, end))), _LONGEST_URL)
    if (end - start - addresses) * density <= limit:
        return
    size = _PIECE // density
    while end - start > size * 3 // 2:
        cut = next(filter(None, (kind.match(text, start + size // 3, start + size) for kind in _CUTS)), None)
        cut = cut or _REST_OF_WORD.match(text, start + size, end)
        assert cut
        start = cut.end()
        yield start
