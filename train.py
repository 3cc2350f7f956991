"""Train a model: `python train.py --task bertsum-ext --data news.jsonl`. See `--help`."""

from minisum.cli.train import main

if __name__ == "__main__":
    raise SystemExit(main())
