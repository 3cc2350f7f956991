"""From text to lists of ids, and the few ways in which every task cuts and joins such lists."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from minisum.text.sentences import one_line
from minisum.tokenizer import Tokenizer


def encode(tokenizer: Tokenizer, text: str) -> list[int]:
    """Ids of a text in NFC, so that an accent gives the same ids however it was typed."""
    return tokenizer.encode(unicodedata.normalize("NFC", text))


def encode_sentences(tokenizer: Tokenizer, sentences: Sequence[str]) -> list[list[int]]:
    return [encode(tokenizer, one_line(sentence)) for sentence in sentences]


def flatten(sentences: Sequence[list[int]]) -> tuple[list[int], list[int]]:
    """All the ids, and each sentence's length."""
    return list(chain.from_iterable(sentences)), [len(ids) for ids in sentences]


def unflatten(ids: list[int], lengths: list[int]) -> list[list[int]]:
    return [ids[end - length : end] for end, length in zip(accumulate(lengths), lengths)]


def pack(lengths: Sequence[int], limit: int) -> Iterator[slice]:
    """Runs of consecutive items whose lengths sum to at most `limit`. An item over the limit stands alone."""
    start = total = 0
    for index, length in enumerate(lengths):
        if total + length > limit and index > start:
            yield slice(start, index)
            start, total = index, 0
        total += length
    if lengths:
        yield slice(start, len(lengths))
