"""What an encoder-decoder reads and writes: a source's row, and a summary's ids in both directions."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from minisum.data.ids import encode, flatten
from minisum.text.restore import restore_spelling
from minisum.text.sentences import one_line, sentence_spans, split_sentences
from minisum.tokenizer import ByteBPE, Tokenizer


def source_parts(text: str, mark_sentences: bool) -> list[str]:
    """The stretches that each get a start and an end marker: BertSum's sentences, or else the whole text."""
    if mark_sentences:
        return [one_line(sentence) for sentence in split_sentences(text)]
    return [text.replace("\r\n", "\n").lstrip("\ufeff").strip()]


def source_row(tokenizer: Tokenizer, parts: Sequence[list[int]], max_tokens: int) -> dict[str, list[int]]:
    """The parts between their markers, for as long as there is room. A part that is cut keeps its end marker."""
    marked, room = [], max_tokens
    for ids in parts:
        if room < 3:
            break
        marked.append([tokenizer.start_id, *ids[: room - 2], tokenizer.end_id])
        room -= len(marked[-1])
    tokens, lengths = flatten(marked)
    return {"tokens": tokens, "lengths": lengths}


def target_row(generation: Mapping[str, Any], ids: list[int], max_tokens: int) -> dict[str, list[int]]:
    """Teacher forcing: the labels are the inputs one step on. The markers are those that the search will use."""
    start = [generation[key] for key in ("decoder_start_token_id", "forced_bos_token_id") if key in generation]
    whole = [*[*start, *ids][:max_tokens], generation["eos_token_id"]]
    return {"inputs": whole[:-1], "labels": whole[1:]}


def encode_summary(tokenizer: Tokenizer, summary: str) -> list[int]:
    """BPE can spell a line break. WordPiece cannot, so there each line after the first begins with [CLS]."""
    lines = [line.strip() for line in summary.splitlines() if line.strip()]
    if isinstance(tokenizer, ByteBPE):
        return encode(tokenizer, "\n".join(lines))
    ids = [id for line in lines for id in (tokenizer.start_id, *encode(tokenizer, line))]
    return [id for id in ids[1:] if id != tokenizer.unk_id]  # a model that never learns [UNK] never writes it


def decode_summary(tokenizer: Tokenizer, ids: Sequence[int], source: str, keep_lines: bool = False) -> str:
    """A sentence a line, or the lines as written. What WordPiece forgot, such as capitals, is taken from the source."""
    if isinstance(tokenizer, ByteBPE):
        lines = tokenizer.decode(ids).split("\n")
    else:
        runs = groupby(ids, key=lambda id: id == tokenizer.start_id)
        uncased = tokenizer.encode("A") == tokenizer.encode("a")
        lines = restore_spelling([tokenizer.decode(run) for _, run in runs], source, uncased)
    if keep_lines:
        return "\n".join(line for line in map(one_line, lines) if line.strip())
    return "\n".join(sentence for line in lines for sentence in sentence_lines(line))


def sentence_lines(text: str) -> list[str]:
    """The text's sentences, with every character kept and no word broken."""
    starts = [start for start, _ in sentence_spans(text)[1:] if text[start - 1].isspace() or text[start - 1] > "\u3000"]
    pieces = (text[start:end].strip() for start, end in zip([0, *starts], [*starts, len(text)]))
    return [one_line(piece) for piece in pieces if piece]
