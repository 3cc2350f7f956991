"""Summarize with a model: `python sample.py --ckpt runs/bertsum-ext article.txt`. See `--help`."""

from minisum.cli.sample import main

if __name__ == "__main__":
    raise SystemExit(main())
