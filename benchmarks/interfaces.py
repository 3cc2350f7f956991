"""Every task and every kind of checkpoint, through the commands and through Python, in English and Japanese.

The models are tiny, so that what surrounds them shows. The other benchmarks time full-sized models beside their peers.
What has no peer stands beside its floor: the time to import torch, or to read or write the same bytes.
"""

import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, redirect_stderr
from functools import partial
from pathlib import Path
from unittest.mock import patch

import minisum
from benchmarks.common import begin_table, corpus, material, parser, row, timed
from minisum.cli.sample import main as sample_main
from minisum.data.documents import SAMPLES
from minisum.tokenizer import TOKENIZER_FILES
from minisum.training import loop
from minisum.training.tasks import TASKS
from minisum.weights import checkpoint

CORPORA = {"en": "cnn/test", "ja": "livedoor/valid"}
SHORT = {
    "en": "The dam at Orlwick failed on Monday. Crews came at dawn. Two roads are shut. Nobody was hurt.",
    "ja": "月曜日に堤防が決壊した。夜明けに作業員が来た。道路二本が通れない。けが人はいなかった。",
}
DOCUMENTS, STEPS, SUMMARY_TOKENS = 100, 6, 32
PHASES = {
    "Updates": [(loop.Trainer, "update")],
    "Validation": [(loop, "validate")],
    "Report": [(loop, "write_report")],
    "Saving": [(checkpoint, "write_safetensors"), (loop, "write_safetensors")],
}


def command(*arguments):
    return timed(partial(subprocess.run, [sys.executable, *map(str, arguments)], capture_output=True, check=True))[0]


def in_phases(work):
    """Seconds of the work and of each phase within it, and the sizes of the weights' files that it wrote."""
    spent, sizes = Counter(), []

    def clocked(phase, function):
        def wrapper(*args, **kwargs):
            seconds, result = timed(lambda: function(*args, **kwargs))
            spent[phase] += seconds
            if phase == "Saving":
                sizes.append(args[0].stat().st_size)
            return result

        return wrapper

    with ExitStack() as patches, redirect_stderr(io.StringIO()):
        for phase, places in PHASES.items():
            for owner, name in places:
                patches.enter_context(patch.object(owner, name, clocked(phase, getattr(owner, name))))
        return timed(work)[0], spent, sizes


def write_bytes(sizes, path):
    for size in sizes:
        with path.open("wb") as file:
            file.write(bytes(size))
            os.fsync(file.fileno())


def read_bytes(run):
    for path in Path(run).glob("*"):
        if path.name in ("model.safetensors", *TOKENIZER_FILES):
            path.read_bytes()


def copy_records(path):
    return [json.dumps(json.loads(line)) for line in gzip.decompress(path.read_bytes()).splitlines()]


def time_training(language, data, scratch):
    for task in sorted(TASKS, key=lambda task: task != "wordpiece"):
        flags = {"task": task, "data": SAMPLES[f"sample:{language}"] if task == "bert-classify" else data}
        if task != "wordpiece":
            flags |= {"init": scratch / "python/wordpiece", "size": "tiny", "steps": STEPS, "limit": DOCUMENTS}
        if task in ("bart", "bertsum-abs", "bert-seq2seq"):
            flags["max_summary_tokens"] = SUMMARY_TOKENS
        seconds, spent, sizes = in_phases(partial(minisum.train, out=scratch / "python" / task, **flags))
        typed = [part for name, value in flags.items() for part in ("--" + name.replace("_", "-"), value)]
        by_command = command("train.py", *typed, "--out", scratch / "command" / task)
        phases = [seconds - spent.total(), *(float(spent[phase]) for phase in PHASES)]
        row(language, task, by_command, seconds, *phases, timed(partial(write_bytes, sizes, scratch / "floor"))[0])


def time_inference(language, data, scratch):
    texts = [document.text for document in corpus(CORPORA[language], DOCUMENTS)]
    for task in ["lead", *TASKS]:
        name, short = "lead" if task == "lead" else scratch / "python" / task, SHORT[language]
        many, source = texts, data
        if task.endswith("pretrain"):  # these take one window, with a mask in it
            short, many, source = "[MASK]" + short, [f"[MASK] {text[:100]}" for text in texts], scratch / task
            source.mkdir()
            for number, text in enumerate(many):
                (source / f"{number}.txt").write_text(text, encoding="utf-8")
        loading, model = timed(partial(minisum.load, name))
        with redirect_stderr(io.StringIO()):
            one, all_of_them = min(timed(partial(model, short))[0] for _ in range(2)), timed(partial(model, many))[0]
        sample = partial(command, "sample.py", "--ckpt", name)
        by_command = sample("--text", short), sample(source, "--limit", DOCUMENTS)
        floor = timed(partial(read_bytes, name))[0]
        row(language, task, 1e3 * loading, 1e3 * floor, 1e3 * one, by_command[0], all_of_them, by_command[1])


def time_outputs(language, data, scratch):
    copying, records = timed(partial(copy_records, data))
    files = [["--out", scratch / "out.jsonl"], ["--out", scratch / "out.csv"], ["--html", scratch / "page.html"]]
    for flags in [*files, ["--score"]]:
        arguments = ["--ckpt", "lead", str(data), *map(str, flags)]
        with open(os.devnull, "w") as nowhere, patch.object(sys, "stdout", nowhere):
            seconds = timed(partial(sample_main, arguments))[0]
        title = " ".join(getattr(each, "name", each) for each in flags)
        row(language, f"`{title}`", 1e3 * seconds / len(records), 1e3 * copying / len(records))


def main():
    languages = parser(__doc__, CORPORA).parse_args().only
    floors = {code: min(command("-c", code) for _ in range(2)) for code in ("pass", "import torch")}
    print("\nA command's floor:", "; ".join(f"`python -c '{code}'` {took:.2f} s" for code, took in floors.items()))
    tables = {
        time_training: ["Command, s", "Python, s", "Set-up", *PHASES, "Its floor"],
        time_inference: ["Load, ms", "Its floor", "One, ms", "One, command, s", "Corpus, s", "Corpus, command, s"],
        time_outputs: ["With `lead`, ms a document", "Copying the records"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        for measure, columns in tables.items():
            begin_table("Language", "What", *columns, packages=("torch",))
            for language in languages:
                measure(language, material("data", f"{CORPORA[language]}.jsonl.gz"), Path(scratch, language))


if __name__ == "__main__":
    main()
