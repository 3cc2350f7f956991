"""What a lower precision, or reading a long document whole, does to ROUGE: paired differences on the same articles."""

import json
from pathlib import Path

import torch

import minisum
from benchmarks.common import BART_LARGE, begin_table, corpus, parser, row
from minisum.fast import inference
from minisum.fast.devices import has_bf16
from minisum.inference import abstractive
from minisum.inference.abstractive import Generator
from minisum.inference.condense import condense
from minisum.inference.predictor import Options
from minisum.inference.scoring import ROUGE_COLUMNS, Scoreboard
from minisum.weights.checkpoint import load_checkpoint

CPU = torch.device("cpu")
METHODS = ("truncate", "whole", "every-window")


def load_simulated_bf16(name):
    """For a processor without bf16: the weights, and what enters and leaves each layer, are rounded to it."""
    checkpoint = load_checkpoint(name)
    checkpoint.model.bfloat16().float()
    inference.prepare_for_inference(checkpoint.model, CPU, "fp32")
    for module in checkpoint.model.modules():
        if not list(module.children()):
            module.register_forward_pre_hook(lambda _, inputs: tuple(map(to_bf16, inputs)))
            module.register_forward_hook(lambda _, inputs, output: to_bf16(output))
    return Generator(checkpoint, CPU)


def condense_every_window(documents, size, summarize, limit, summary_size):
    """The usual way with long documents, to measure ours against: no room is kept for the opening."""
    return condense(documents, size, summarize, limit, limit)


def to_bf16(x):
    return x.bfloat16().float() if x.is_floating_point() else x


def summaries(name, precision, documents, options, store):
    """With `store`, a file of those already made, so that a long comparison can be stopped and taken up again."""
    known = json.loads(store.read_text()) if store and store.exists() else {}
    if missing := [document for document in documents if document.id not in known]:
        simulated = precision == "bf16" and not has_bf16(CPU)
        model = load_simulated_bf16(name) if simulated else minisum.load(name, "cpu", precision)
        for document, result in model.stream(missing, options):
            known[document.id] = result.text
            if store:
                store.write_text(json.dumps(known))
    return [known[document.id] for document in documents]


def main():
    flags = parser(__doc__)
    flags.add_argument("question", choices=["precision", "long"])
    flags.add_argument("--ckpt", default=BART_LARGE)
    flags.add_argument("--documents", type=int, default=200)
    flags.add_argument("--tokens", type=int, nargs=2, required=True, metavar=("FEWEST", "MOST"), help="of an article")
    flags.add_argument("--precisions", nargs="+", default=["fp32", "int8", "bf16"], help="`long` takes the first")
    flags.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="for `long`")
    flags.add_argument("--sentences", type=int, help="for an extractive model")
    flags.add_argument("--store", type=Path, help="a folder to keep the summaries in")
    flags = flags.parse_args()

    tokenizer, documents = minisum.load_tokenizer(flags.ckpt), corpus("cnn/valid")
    fewest, most = flags.tokens
    documents = [each for each in documents if fewest <= len(tokenizer.encode(each.text)) <= most][: flags.documents]
    if flags.question == "long":
        systems = {name: (flags.precisions[0], name == "truncate") for name in flags.methods}
    else:
        systems = {precision: (precision, False) for precision in flags.precisions}

    outputs = {}
    for system, (precision, truncate) in systems.items():
        abstractive.condense = condense_every_window if system == "every-window" else condense
        store = flags.store and flags.store / f"{flags.question}-{system}.json"
        outputs[system] = summaries(
            flags.ckpt, precision, documents, Options(flags.sentences, truncate=truncate), store
        )
    board, first = Scoreboard(3), next(iter(systems))
    for index, document in enumerate(documents):
        board.add(document, {system: texts[index] for system, texts in outputs.items()})
    begin_table(f"{len(documents)} articles", *ROUGE_COLUMNS.values(), "Same text", packages=("torch",))
    row(first, *(board.means()[first][column] for column in ROUGE_COLUMNS.values()), "")
    for system in list(systems)[1:]:
        gains = [board.gain(system, column, over=first) for column in ROUGE_COLUMNS.values()]
        same = sum(ours == theirs for ours, theirs in zip(outputs[system], outputs[first]))
        row(system, *(f"{gain:+.2f} ± {interval:.2f}" for gain, interval in gains), same)


if __name__ == "__main__":
    main()
