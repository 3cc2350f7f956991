"""Preparing cnn/train and ten times as much, and then starting again from the cache."""

import gzip
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import begin_table, in_fresh_process, material, parser, peak_gigabytes, row

CASES = {"ext": ("bertsum-ext", 1), "ext-10": ("bertsum-ext", 10), "abs": ("bertsum-abs", 1), "bart": ("bart", 1)}


def start(task, data, out):
    """Seconds of preparation, and peak memory, of a run that is stopped before its first update."""
    import minisum
    from minisum.training import cache, launch

    spent, write = [0.0], cache.write_examples

    def timed_write(*arguments):
        spent[0] = -time.perf_counter()
        write(*arguments)
        spent[0] += time.perf_counter()

    cache.write_examples, launch._run = timed_write, lambda trainer: None
    minisum.train(task=task, data=data, valid=material("data", "cnn", "valid.jsonl.gz"), out=out)
    return spent[0], peak_gigabytes()


def seconds_to_first_line(task, data, out):
    """From launching train.py to its announcing the run."""
    valid = material("data", "cnn", "valid.jsonl.gz")
    command = [sys.executable, "train.py", "--task", task, "--data", data, "--valid", valid, "--out", out]
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.kill()
        return time.perf_counter() - started


def main():
    chosen = parser(__doc__, CASES).parse_args().only
    packed = material("data", "cnn", "train.jsonl.gz").read_bytes()
    articles = gzip.decompress(packed).count(b"\n")
    columns = "Task", "Articles", "Preparation, s", "Articles a second", "Peak GB", "Second start, s"
    begin_table(*columns, packages=("torch",))
    with tempfile.TemporaryDirectory() as scratch:
        for task, copies in map(CASES.get, chosen):
            data = Path(scratch, f"{copies}.jsonl.gz")
            data.write_bytes(packed * copies)
            seconds, memory = in_fresh_process(start, task, data, f"{scratch}/first-{task}-{copies}")
            again = seconds_to_first_line(task, data, f"{scratch}/second-{task}-{copies}")
            row(task, articles * copies, seconds, round(articles * copies / seconds), memory, again)


if __name__ == "__main__":
    main()
