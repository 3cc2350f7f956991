"""A run's folder: who may write there, and what `--resume` finds in it."""

import json
import os
import sqlite3
from itertools import count
from pathlib import Path
from typing import Any

from minisum.messages import UserError, flag, notice
from minisum.tokenizer import TOKENIZER_FILES
from minisum.weights.files import read_json, write_json

RUN_FILES = (*TOKENIZER_FILES, "run.json", "config.json", "model.safetensors", "metrics.jsonl", "report.html")
# What a resumed run may change. Its data is compared by content, so the files may have moved.
MAY_CHANGE = ("data valid steps epochs device precision micro_batch_tokens compile save_minutes mecab_dict").split()


class RunFolder:
    def __init__(self, out: str | Path | None, task: str) -> None:
        self.named = out is not None
        self.path = Path("runs", task) if out is None else Path(out)
        self.state = self.path / "resume.safetensors"
        parent = self.path.resolve().parent  # the cache is shared by the runs beside this one, where that is allowed
        self.cache = (self.path if parent.exists() and not os.access(parent, os.W_OK) else parent) / ".minisum-cache"
        self.locks: list[sqlite3.Connection] = []

    def holds_a_run(self) -> bool:
        return any((self.path / name).exists() for name in RUN_FILES)

    def claim(self, resume: bool) -> None:
        """Make sure that this process alone writes here, and that it would overwrite nothing."""
        if self.path.is_file():
            raise UserError(f"--out {self.path} is a file; name a folder")
        self.cache.mkdir(parents=True, exist_ok=True)
        try:  # the standard library's one portable file lock, which the system releases however the process ends
            self.locks.append(sqlite3.connect(self.cache / f"{self.path.resolve().name}.lock", timeout=0))
            self.locks[0].execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            busy = error.sqlite_errorname == "SQLITE_BUSY"
            cause = "another run is writing to" if busy else f"{error}: cannot write beside"
            raise UserError(f"{cause} {self.path}; name another --out") from None
        if self.named and not resume and self.holds_a_run():
            raise UserError(f"{self.path} already holds a run; continue it with --resume, or name another --out")

    def release(self) -> None:
        for lock in self.locks:
            lock.close()

    def move_aside(self) -> Path | None:
        """Rename an earlier run in the default folder to the first free runs/TASK-N."""
        if not self.holds_a_run():
            return None
        aside = next(path for n in count(1) if not (path := Path(f"{self.path}-{n}")).exists())
        self.path.rename(aside)
        notice(f"Moved the earlier run in {self.path} to {aside}.")
        return aside

    def record(self, settings: dict[str, Any], fingerprint: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_json(self.path / "run.json", {"settings": settings, "data_fingerprint": fingerprint})

    def resumed_settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """The recorded settings, with those of the given ones that may differ."""
        if not (self.path / "run.json").exists():
            raise UserError(f"there is no run to resume in {self.path}; name it with --out, or leave out --resume")
        recorded = read_json(self.path / "run.json")["settings"]
        for name, value in json.loads(json.dumps(given)).items():
            if name not in MAY_CHANGE and value != recorded.get(name):
                raise UserError(
                    f"the run in {self.path} has {flag(name)} {recorded.get(name)}, not {value}; "
                    f"resume without that flag, or start from its weights with --init {self.path}"
                )
        return recorded | ({"steps": None} if "epochs" in given else {}) | given

    def check_data(self, fingerprint: str) -> None:
        if read_json(self.path / "run.json")["data_fingerprint"] != fingerprint:
            raise UserError(
                f"the run in {self.path} had other --data or --valid; "
                f"resume with the same documents, or start from its weights with --init {self.path}"
            )
