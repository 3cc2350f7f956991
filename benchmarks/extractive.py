"""BertSumExt over a corpus, from text to summary, beside the same model on other encoders, in sorted batches."""

import copy
import tempfile
from functools import partial

import torch

import minisum
from benchmarks.common import begin_table, corpus, parser, row, timed, untrained_run
from benchmarks.peers import OnnxBert, TheirBert
from minisum.fast.devices import has_bf16
from minisum.inference.extractive import Extractor
from minisum.weights.checkpoint import load_checkpoint

CPU = torch.device("cpu")


def open_sides(run, scratch):
    """The peers have our splitter, tokenizer and sharing out of cores, and a choice of two batch sizes."""
    sides = {}
    encoders = {"transformers fp32": TheirBert(run)}
    if has_bf16(CPU):
        encoders["transformers bf16"] = TheirBert(run, attn_implementation="eager", dtype=torch.bfloat16)
    encoders |= {f"ONNX Runtime {precision}": OnnxBert(run, scratch, precision) for precision in ("fp32", "int8")}
    for name, encoder in encoders.items():
        checkpoint = load_checkpoint(run)
        small = Extractor(checkpoint, CPU)
        checkpoint.model.bert, large = encoder.eval(), copy.copy(small)
        large.batch_tokens = 8 * small.batch_tokens
        sides[name] = [small, large]
    for precision in ["fp32", *["bf16"] * has_bf16(CPU), "int8"]:
        sides[f"minisum {precision}"] = [minisum.load(run, "cpu", precision)] * 2
    return sides


def main():
    flags = parser(__doc__)
    flags.add_argument("run", nargs="?", help="a bertsum-ext run; by default, an untrained one")
    flags.add_argument("--data", default="cnn/test")
    flags.add_argument("--documents", type=int, default=24)
    flags = flags.parse_args()
    texts = [document.text for document in corpus(flags.data, flags.documents)]
    with tempfile.TemporaryDirectory() as scratch:
        sides = open_sides(flags.run or untrained_run("bertsum-ext", flags.data.split("/")[0], scratch), scratch)
        for models in sides.values():
            models[0].summarize(texts[:8])
        best = {name: min(timed(partial(each.summarize, texts)) for each in models) for name, models in sides.items()}
    their_seconds, expected = best["transformers fp32"]
    begin_table("System", "Documents a second", "Ratio", "Same summary", packages=("torch", "onnxruntime"))
    for name, (seconds, summaries) in best.items():
        same = sum(ours == theirs for ours, theirs in zip(summaries, expected))
        row(name, len(texts) / seconds, f"{their_seconds / seconds:.2f}x", f"{same} of {len(texts)}")


if __name__ == "__main__":
    main()
