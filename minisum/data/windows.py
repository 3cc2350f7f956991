"""A document as BertSum reads it: [CLS] and [SEP] round each sentence, in windows of whole sentences.

The paper reads the first window and drops the rest. Here each window is a row of its own, which knows how far into
the document it begins, so time grows linearly and a sentence anywhere can be picked.
"""

from collections.abc import Iterator, Sequence

from minisum.data.ids import flatten, pack
from minisum.text.cues import CUES
from minisum.tokenizer import Tokenizer

# Training sees few windows that begin later than this sentence, so all that do are placed here.
LATEST_START = 50


def bertsum_windows(
    tokenizer: Tokenizer, sentences: Sequence[list[int]], cues: list[int], max_tokens: int
) -> Iterator[tuple[slice, dict[str, list[int]]]]:
    """Each window's run of sentences, and its row."""
    marked = [[tokenizer.start_id, *ids[: max_tokens - 2], tokenizer.end_id] for ids in sentences]
    for run in pack([len(ids) for ids in marked], max_tokens):
        tokens, lengths = flatten(marked[run])
        own_cues, first = cues[CUES * run.start : CUES * run.stop], min(run.start, LATEST_START)
        yield run, {"tokens": tokens, "lengths": lengths, "cues": own_cues, "first": [first]}
