"""Where `train.py` and `minisum.train` meet: flags become settings, a folder is claimed, and the task begins."""

import os
import shlex
from contextlib import ExitStack, redirect_stderr
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import Any

from minisum.messages import UserError, notice, sample_command
from minisum.training.corpus import Corpus
from minisum.training.folder import RunFolder
from minisum.training.tasks import TASKS
from minisum.training.tasks.wordpiece import WordPieceTask


def task_named(task: str) -> Any:
    if task not in TASKS:
        raise UserError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
    module, name, _ = TASKS[task]
    return getattr(import_module(f"minisum.training.tasks.{module}"), name)


def train(task: str, out: str | Path | None = None, resume: bool = False, preview: bool = False, **flags: Any) -> Path:
    """train.py with its flags as keywords. Returns the run's folder."""
    task_class = task_named(task)
    flags |= _pairs(flags.pop("set", None) or {})
    given = task_class.settings_class.convert({k: v for k, v in flags.items() if v is not None} | {"task": task})
    if "epochs" in given and "steps" in given:
        raise UserError("give --epochs or --steps, not both")
    if resume and task_class is WordPieceTask:
        raise UserError(f"{task} has no steps to resume; run it again without --resume")
    folder = RunFolder(out, task)
    settings = task_class.settings_class.parse(folder.resumed_settings(given) if resume else given)
    leads = "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"  # under torchrun, the first rank alone
    with ExitStack() as cleanup:
        cleanup.callback(folder.release)
        if not leads:
            cleanup.enter_context(redirect_stderr(StringIO()))
        elif not preview:
            folder.claim(resume)
        corpus = Corpus(settings, task_class.needs, None if preview else folder.cache)
        if task_class is not WordPieceTask:
            from minisum.training.launch import launch  # which imports torch

            launch(task_class, settings, corpus, folder, resume, preview)
        elif leads:
            WordPieceTask.run(settings, corpus, folder, preview)
        if not preview:
            notice(f"Try it: {sample_command()} --ckpt {shlex.quote(str(folder.path))} {task_class.try_it}")
    return folder.path


def _pairs(settings: dict[str, Any] | list[str] | str) -> dict[str, Any]:
    """What `--set` was given."""
    if isinstance(settings, dict):
        return settings
    pairs = [each.partition("=") for each in ([settings] if isinstance(settings, str) else settings)]
    if bare := [key for key, equals, _ in pairs if not equals]:
        raise UserError(f"--set takes KEY=VALUE, as in dropout=0.2, not {bare[0]!r}")
    return {key.replace("-", "_"): value for key, _, value in pairs}
