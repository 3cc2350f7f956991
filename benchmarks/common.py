"""What the benchmarks share: their corpora, their clock and their tables."""

import argparse
import multiprocessing
import os
import platform
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

from minisum.data.documents import ReadOptions, read_documents
from minisum.tokenizer import TOKENIZER_FILES
from minisum.weights.hub import locate

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT_BASE = "google-bert/bert-base-uncased"
BART_BASE = "facebook/bart-base"
BART_LARGE = "facebook/bart-large-cnn"


def parser(description, cases=()):
    flags = argparse.ArgumentParser(description=description)
    if cases:
        flags.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    return flags


def material(*parts):
    if "MINISUM_MATERIAL" not in os.environ:
        raise SystemExit("set MINISUM_MATERIAL to a folder of corpora: see docs/performance.md")
    return Path(os.environ["MINISUM_MATERIAL"], *parts)


def corpus(name, limit=None):
    return list(read_documents([material("data", f"{name}.jsonl.gz")], ReadOptions(limit=limit)))


def model_folder(name):
    return locate(name, [*TOKENIZER_FILES, "generation_config.json"], weights=True)


def start_task(name, **flags):
    """The task, with its model as it stands before the first update, and its corpus."""
    from minisum.training.corpus import Corpus
    from minisum.training.ranks import Ranks
    from minisum.training.run import task_named

    kind = task_named(name)
    settings = kind.settings_class.parse({"task": name, **flags})
    documents = Corpus(settings, kind.needs)
    return kind(settings, kind.start(settings, documents), Ranks(settings.device)), documents


def untrained_run(name, data, folder):
    """The task's default model for this corpus: enough to time it."""
    task, _ = start_task(name, data=material("data", data, "train.jsonl.gz"))
    task.tokenizer.save(Path(folder))
    task.checkpoint.save(Path(folder))
    return folder


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_fresh_process(function, *arguments):
    """For cold caches, and a peak of memory that is one side's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes():
    """Of this process, mapped files included. Linux only."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024 / 1e9


def begin_table(*columns, packages=("torch", "transformers")):
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"\n{platform.machine()}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
