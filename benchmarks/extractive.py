"""BertSumExt over a corpus, from text to summary, beside the same model on transformers' encoder in sorted batches."""

import torch

import minisum
from benchmarks.common import begin_table, corpus, parser, row, timed
from benchmarks.peers import with_their_bert
from minisum.fast.devices import has_bf16
from minisum.inference.extractive import Extractor
from minisum.weights.checkpoint import load_checkpoint

CPU = torch.device("cpu")


def main():
    flags = parser(__doc__)
    flags.add_argument("run", help="a bertsum-ext run")
    flags.add_argument("--data", default="cnn/valid")
    flags.add_argument("--documents", type=int, default=48)
    flags = flags.parse_args()
    texts = [document.text for document in corpus(flags.data, flags.documents)]

    checkpoint = load_checkpoint(flags.run)
    checkpoint.model = with_their_bert(checkpoint.model, flags.run).eval()
    sides = {}
    for windows in (2, 16):  # the peer has our splitter and tokenizer, which are faster than its own
        sides[f"transformers fp32, {windows} windows a batch"] = peer = Extractor(checkpoint, CPU)
        peer.batch_tokens = windows * peer.max_tokens
    for precision in ["fp32", *["bf16"] * has_bf16(CPU), "int8"]:
        sides[f"minisum {precision}"] = minisum.load(flags.run, "cpu", precision)

    rounds = [{name: timed(lambda: side.summarize(texts)) for name, side in sides.items()} for _ in range(2)]  # noqa: B023
    seconds = {name: min(each[name][0] for each in rounds) for name in sides}
    peer_name = min((name for name in sides if name.startswith("transformers")), key=seconds.get)
    begin_table("System", "Documents a second", "Ratio", "Same summary")
    for name in sides:
        same = sum(ours == theirs for ours, theirs in zip(rounds[0][name][1], rounds[0][peer_name][1]))
        row(name, len(texts) / seconds[name], f"{seconds[peer_name] / seconds[name]:.2f}x", f"{same} of {len(texts)}")


if __name__ == "__main__":
    main()
