"""Shrinking a document until an encoder-decoder can read it at once.

The opening, where most writing says what it is about, stays word for word in whatever room the rest can spare. The
rest is cut into windows, and each gives way to its summary. Every round leaves at most about a quarter, so the whole
takes linear time; past seven windows or so no room is left for the opening, and all parts are treated alike.
"""

import math
from collections.abc import Callable

from minisum.data.ids import pack

Sentences = list[str]


def condense(
    documents: list[Sentences],
    size: Callable[[str], int],
    summarize: Callable[[list[Sentences]], list[Sentences]],
    limit: int,
    summary_size: int,
) -> list[Sentences]:
    """Documents whose sentences' sizes sum to at most `limit`. `summarize` makes about `summary_size` of a window."""
    documents = [[part for each in sentences for part in _halved(each, size, limit)] for sentences in documents]
    totals = [math.inf] * len(documents)
    while True:
        windows, owners = [], []
        for index, sentences in enumerate(documents):
            sizes = [size(sentence) for sentence in sentences]
            total, before = sum(sizes), totals[index]
            totals[index] = total
            if not limit < total < before:  # it fits; or the model's summaries are no shorter, and the rest is cut
                continue
            needed = math.ceil((total - limit) / max(limit - summary_size, 1))  # windows, by what each one saves
            room = limit - summary_size * needed
            kept = next(pack(sizes, room)).stop if sizes[0] <= room else 0
            rest = sentences[kept:]
            later = [rest[run] for run in pack(sizes[kept:], limit)]
            documents[index] = sentences[:kept]
            windows += later
            owners += [index] * len(later)
        if not windows:
            return documents
        for index, summary in zip(owners, summarize(windows)):  # all documents' windows share the batches
            documents[index] += summary


def _halved(sentence: str, size: Callable[[str], int], limit: int) -> Sentences:
    """A sentence that is larger than a window, in parts that are not; cut at a space where there is one."""
    if len(sentence) < 2 or size(sentence) <= limit:
        return [sentence]
    middle = len(sentence) // 2
    cut = max(sentence.rfind(" ", middle // 2, middle), 0) or middle
    return _halved(sentence[:cut], size, limit) + _halved(sentence[cut:].lstrip(), size, limit)
