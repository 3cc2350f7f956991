"""BART's ablation in small: pretrain a tiny BART with each noise, fine-tune it on CNN, and print its perplexity."""

import json
import math
import tempfile
from pathlib import Path

import minisum
from benchmarks.common import begin_table, material, parser, row

# Lewis et al. 2020, table 1, CNN/DM
PAPER = {"mask": 6.10, "delete": 5.87, "infill": 5.83, "rotate": 10.59, "shuffle": 7.89, "infill,shuffle": 5.41}


def main():
    flags = parser(__doc__)
    flags.add_argument("--pretrain-steps", type=int, default=600)
    flags.add_argument("--steps", type=int, default=300)
    flags.add_argument("--limit", type=int, help="of documents")
    flags = flags.parse_args()
    data = {
        split: material("data", "cnn", f"{name}.jsonl.gz") for split, name in (("data", "train"), ("valid", "valid"))
    }
    data["limit"] = flags.limit
    shared = {"size": "tiny", "validations": 1, **data}
    begin_table("Noise", "Validation perplexity", "The paper's", packages=("torch",))
    with tempfile.TemporaryDirectory() as scratch:
        vocabulary = minisum.train(task="wordpiece", vocab_size=4000, out=Path(scratch, "vocabulary"), **data)
        for noise in [None, *PAPER]:
            init, out = vocabulary, Path(scratch, str(noise))
            if noise:
                init = minisum.train(
                    task="bart-pretrain",
                    init=init,
                    noise=noise,
                    steps=flags.pretrain_steps,
                    out=out / "first",
                    **shared,
                )
            # One rate for all, and no smoothing, so that the loss is a log-perplexity. Only the loss is read.
            tuning = {
                "lr": 1e-3,
                "label_smoothing": 0,
                "max_tokens": 128,
                "max_summary_tokens": 64,
                "beams": 1,
                "max_length": 4,
            }
            run = minisum.train(task="bart", init=init, steps=flags.steps, out=out / "second", **tuning, **shared)
            loss = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["loss"]
            row(noise or "no pretraining", math.exp(loss), PAPER.get(noise, ""))


if __name__ == "__main__":
    main()
