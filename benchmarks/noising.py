"""BART's ablation in small: pretrain a tiny BART with each noise, fine-tune it on CNN, and print its perplexity."""

import json
import math
import tempfile
from pathlib import Path

import minisum
from benchmarks.common import begin_table, material, parser, row

# Lewis et al. 2020, table 1, CNN/DM
PAPER = {"mask": 6.10, "delete": 5.87, "infill": 5.83, "rotate": 10.59, "shuffle": 7.89, "infill,shuffle": 5.41}
SHARED = {"size": "tiny", "max_tokens": 128, "lr": 1e-3, "validations": 1}
# So small a budget goes furthest in many small updates. The last weights are kept, so any few documents will validate.
PRETRAINING = {"task": "bart-pretrain", "batch_size": 1, "valid": "sample:en"}
# No smoothing, so that the loss is a log-perplexity. Only the loss is read, so the search is cut short.
TUNING = {"task": "bart", "batch_size": 8, "label_smoothing": 0, "max_summary_tokens": 64, "beams": 1, "max_length": 4}


def last_loss(run, split):
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [record["loss"] for record in records if record["split"] == split][-1]


def main():
    flags = parser(__doc__, ["none", *PAPER])
    flags.add_argument("--pretrain-steps", type=int, default=3000)
    flags.add_argument("--steps", type=int, default=600)
    flags = flags.parse_args()
    data, valid = (material("data", "cnn", f"{split}.jsonl.gz") for split in ("train", "valid"))
    begin_table("Noise", "Last pretraining loss", "Validation perplexity", "The paper's", packages=("torch",))
    with tempfile.TemporaryDirectory() as scratch:
        vocabulary = minisum.train(task="wordpiece", data=data, vocab_size=4000, out=Path(scratch, "vocabulary"))
        for noise in flags.only:
            init, pretraining_loss = vocabulary, ""
            if noise != "none":
                settings = {"noise": noise, "steps": flags.pretrain_steps, "out": Path(scratch, noise)}
                init = minisum.train(data=data, init=init, **settings, **PRETRAINING, **SHARED)
                pretraining_loss = last_loss(init, "train")
            settings = {"valid": valid, "steps": flags.steps, "out": Path(scratch, f"{noise}-tuned")}
            run = minisum.train(data=data, init=init, **settings, **TUNING, **SHARED)
            row(noise, pretraining_loss, math.exp(last_loss(run, "final")), PAPER.get(noise, ""))


if __name__ == "__main__":
    main()
