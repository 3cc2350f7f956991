"""A run from start to end: settings, documents, model, examples, the loop, and the closing table."""

import hashlib
import shlex
from contextlib import ExitStack, redirect_stderr
from dataclasses import asdict
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import Any

import torch

from minisum.data.examples import Examples
from minisum.fast.training import prepare_for_training
from minisum.inference.scoring import format_table
from minisum.messages import UserError, notice, printable, sample_command
from minisum.training.corpus import Corpus
from minisum.training.folder import RunFolder
from minisum.training.loop import Trainer
from minisum.training.ranks import Ranks
from minisum.training.tasks import TASKS
from minisum.training.tasks.starting import freeze_bottom
from minisum.training.tasks.task import Task
from minisum.weights.checkpoint import load_checkpoint

PREVIEWED = 3
EXAMPLES_VERSION = 1  # raise it when any task's `prepare` gives other ids, so that no old cache is reused


def train(task: str, out: str | Path | None = None, resume: bool = False, preview: bool = False, **flags: Any) -> Path:
    if task not in TASKS:
        raise UserError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
    module, name, _ = TASKS[task]
    task_class = getattr(import_module(f"minisum.training.tasks.{module}"), name)
    given = task_class.settings_class.convert({"task": task} | {k: v for k, v in flags.items() if v is not None})
    if "epochs" in given and "steps" in given:
        raise UserError("give --epochs or --steps, not both")
    folder = RunFolder(out, task)
    with ExitStack() as cleanup:
        ranks = Ranks(given.get("device"))
        cleanup.callback(folder.release)
        if not ranks.leads:
            cleanup.enter_context(redirect_stderr(StringIO()))
        elif not preview:
            folder.claim(resume)
        if resume:
            given = folder.resumed_settings(given)
        settings = task_class.settings_class.parse(given)
        corpus = Corpus(settings, task_class.needs)
        if resume:
            folder.check_data(corpus.fingerprint)
        resumes = resume and folder.state.exists()  # a run that was killed before its first save starts again

        with ranks.leader_first():
            torch.manual_seed(settings.seed)
            start = load_checkpoint(folder.path, settings.mecab_dict) if resumes else task_class.start(settings, corpus)
            start.usage |= {"task": task, "max_tokens": settings.max_tokens}
            running: Task = task_class(settings, start, ranks)
            if preview:
                _preview(running, corpus)
                return folder.path
            valid = corpus.validation()
            examples = corpus.examples(running.prepare, _examples_key(running), folder.cache)
        if ranks.leads and not resumes:
            aside = None if resume else folder.move_aside()
            if aside and Path(settings.init).resolve() == folder.path.resolve():
                settings.init = str(aside)
            folder.record(asdict(settings), corpus.fingerprint)
            start.tokenizer.save(folder.path)

        freeze_bottom(start.model, settings.frozen_share)
        prepare_for_training(start.model, ranks.device)
        trainer = Trainer(running, examples, valid, folder)
        if resumes:
            trainer.restore(folder.state)
            _check_work_is_left(trainer)
            if ranks.leads:
                folder.record(asdict(settings), corpus.fingerprint)
        _introduce(trainer)
        try:
            evaluation = trainer.train()
        except torch.OutOfMemoryError:
            smaller = f"--set micro_batch_tokens={running.micro_batch_tokens // 2}"
            raise UserError(f"the device ran out of memory; add --resume {smaller}, which changes no update") from None
        notice(f"\nOn {len(valid):,} validation documents, with the weights of step {trainer.best_step():,}:")
        notice(format_table(evaluation.table))
        notice(f"\nReport: {folder.path / 'report.html'}")
        notice(f"Try it: {sample_command()} --ckpt {shlex.quote(str(folder.path))} {running.try_it}")
        ranks.close()
    return folder.path


def _examples_key(task: Task) -> str:
    probe = task.tokenizer.encode("Ünïcode ＡＢ１ 東京都のガラス")  # tells casing and word splitting apart
    labels = getattr(task.model.config, "labels", None)
    parts = [EXAMPLES_VERSION, task.settings.task, task.settings.mecab_dict, task.tokenizer.pieces, probe, labels]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _preview(task: Task, corpus: Corpus) -> None:
    examples = Examples.of(corpus.first, task.prepare)
    for index, document in enumerate(corpus.first[:PREVIEWED]):
        print(printable("\n".join([f"# {document.id}", *task.preview(examples, index), ""])))


def _check_work_is_left(trainer: Trainer) -> None:
    finished = trainer.step == trainer.total and trainer.records[-1]["split"] == "final"
    if finished or trainer.step > trainer.total:
        raise UserError(
            f"nothing to resume: the run in {trainer.folder.path} is at step {trainer.step:,} of {trainer.total:,}; "
            f"raise --steps, or start from its weights with --init {trainer.folder.path}"
        )


def _introduce(trainer: Trainer) -> None:
    task, settings, documents = trainer.task, trainer.settings, len(trainer.examples)
    weights = sum(each.numel() for each in task.model.parameters())
    trained = sum(each.numel() for each in trainer.optimizer.parameters.values())
    where = f"{trainer.ranks.count} x " * (trainer.ranks.count > 1) + trainer.ranks.device.type
    notice(
        f"{settings.task} from {settings.init}: training {trained / 1e6:.1f}M of {weights / 1e6:.1f}M weights "
        f"on {where} in {task.precision}.\n"
        f"{documents:,} documents, {len(trainer.valid):,} more for validation; "
        f"{trainer.total:,} updates of {min(settings.batch_size, documents)} documents"
        + (f", resuming after step {trainer.step:,}." if trainer.step else ".")
    )
    for line in task.describe(trainer.examples):
        notice(line)
