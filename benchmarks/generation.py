"""The BERT encoder-decoders beside transformers' EncoderDecoderModel of the same size, with 4 beams.

The decoders are untrained, so every side is held to the corpus's usual length of summary.
"""

import tempfile
from dataclasses import replace

import torch

import minisum
from benchmarks import peers
from benchmarks.common import begin_table, corpus, parser, row, timed, untrained_run
from minisum.data.batches import Batch
from minisum.data.summaries import source_row

CASES = {"scitldr": 28, "livedoor": 80}  # tokens of a summary


def compare(name, run, singles, documents):
    ours = minisum.load(run, "cpu")
    theirs = peers.BertSeq2Seq(ours.model, run, attention_dropout=0.0).model.eval()
    settings = replace(ours.defaults, min_length=CASES[name], max_length=CASES[name], lines=0)
    texts = [document.text for document in corpus(f"{name}/valid", documents)]
    rows = [source_row(ours.tokenizer, [ours.tokenizer.encode(text)], ours.max_tokens) for text in texts]

    def their_search(rows, size):
        rows = sorted(rows, key=lambda row: len(row["tokens"]))
        for start in range(0, len(rows), size):
            batch = Batch(rows[start : start + size], torch.device("cpu"))
            search = {key: value for key, value in vars(settings).items() if value is not None and key != "lines"}
            theirs.generate(batch["tokens"], attention_mask=peers.attention_mask(batch), pad_token_id=0, **search)

    sides = [lambda rows, size: ours.generate(rows, settings, shrink_minimum=False), their_search]
    for side in sides:
        side(rows[:1], 1)
    alone = [timed(lambda: [side([each], 1) for each in rows[:singles]])[0] / singles for side in sides]  # noqa: B023
    together = [timed(lambda: sides[0](rows, None))[0] / len(rows)]
    together.append(min(timed(lambda: their_search(rows, size))[0] for size in (4, 16)) / len(rows))  # noqa: B023
    for title, (our_seconds, their_seconds) in (("alone", alone), ("corpus", together)):
        row(f"{name}, {title}", 1e3 * our_seconds, 1e3 * their_seconds, f"{their_seconds / our_seconds:.1f}x")


def main():
    flags = parser(__doc__, CASES)
    flags.add_argument("--singles", type=int, default=3, help="documents that are summarized one at a time")
    flags.add_argument("--documents", type=int, default=16)
    flags = flags.parse_args()
    begin_table("Milliseconds a document", "Ours", "EncoderDecoderModel", "Ratio")
    for name in flags.only:
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, untrained_run("bert-seq2seq", name, scratch), flags.singles, flags.documents)


if __name__ == "__main__":
    main()
