"""A document as BertSum reads it: [CLS] and [SEP] round each sentence, in windows of whole sentences.

The paper reads the first window and drops the rest. Here each window is a row of its own, which knows how far into
the document it begins, so time grows linearly and a sentence anywhere can be picked.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from minisum.text.cues import CUES
from minisum.text.sentences import one_line
from minisum.tokenizer import Tokenizer

# Training sees few windows that begin later than this sentence, so all that do are placed here.
LATEST_START = 50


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


def bertsum_windows(
    tokenizer: Tokenizer, sentences: Sequence[list[int]], cues: list[int], max_tokens: int
) -> Iterator[tuple[slice, dict[str, list[int]]]]:
    """Each window's run of sentences, and its row."""
    marked = [[tokenizer.start_id, *ids[: max_tokens - 2], tokenizer.end_id] for ids in sentences]
    for run in pack([len(ids) for ids in marked], max_tokens):
        tokens, lengths = flatten(marked[run])
        own_cues, first = cues[CUES * run.start : CUES * run.stop], min(run.start, LATEST_START)
        yield run, {"tokens": tokens, "lengths": lengths, "cues": own_cues, "first": [first]}
