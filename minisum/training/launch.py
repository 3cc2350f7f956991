"""From settings and documents to a finished run: the model, the examples, the loop, and the closing table."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from minisum.data.examples import Examples
from minisum.fast.training import prepare_for_training
from minisum.inference.scoring import format_table
from minisum.messages import UserError, notice, printable
from minisum.training.cache import prepared_examples
from minisum.training.corpus import Corpus
from minisum.training.folder import RunFolder
from minisum.training.loop import Trainer
from minisum.training.ranks import Ranks
from minisum.training.tasks.starting import freeze_bottom
from minisum.training.tasks.task import Task
from minisum.weights.checkpoint import load_checkpoint

PREVIEWED = 3


def launch(
    task_class: type[Task], settings: Any, corpus: Corpus, folder: RunFolder, resume: bool, preview: bool
) -> None:
    ranks = Ranks(settings.device)
    if preview:
        _preview(task_class(settings, task_class.start(settings, corpus), ranks), corpus)
    else:
        _run(_set_up(task_class, settings, corpus, folder, ranks, resume))
    ranks.close()


def _set_up(
    task_class: type[Task], settings: Any, corpus: Corpus, folder: RunFolder, ranks: Ranks, resume: bool
) -> Trainer:
    """Everything that can fail on the user's input comes before anything is moved or written."""
    if resume:
        folder.check_data(corpus.fingerprint)
    saved = resume and folder.state.exists()  # a run that was killed before its first save starts again
    with ranks.leader_first():
        torch.manual_seed(settings.seed)
        start = load_checkpoint(folder.path, settings.mecab_dict) if saved else task_class.start(settings, corpus)
        start.usage |= {"task": settings.task, "language": corpus.language, "max_tokens": settings.max_tokens}
        task = task_class(settings, start, ranks)
        valid = corpus.validation()
        labels = getattr(task.model.config, "labels", None)
        examples = prepared_examples(corpus, task.tokenizer, task.prepare, settings.task, labels)

    freeze_bottom(task.model, settings.frozen_share)
    prepare_for_training(task.model, ranks.device, settings.compile, settings.total_steps(len(examples)))
    trainer = Trainer(task, examples, valid, folder)
    if saved:
        trainer.restore(folder.state)
        _check_work_is_left(trainer)
    ranks.gather(None)  # every rank has read what it needs of an earlier run
    if ranks.leads:
        aside = None if resume else folder.move_aside()
        if aside and Path(settings.init).resolve() == folder.path.resolve():
            settings.init = str(aside)
        folder.record(asdict(settings), corpus.fingerprint)
        if not saved:
            task.tokenizer.save(folder.path)
    return trainer


def _run(trainer: Trainer) -> None:
    _introduce(trainer)
    try:
        evaluation = trainer.train()
    except torch.OutOfMemoryError:
        smaller = f"--set micro_batch_tokens={trainer.task.micro_batch_tokens // 2}"
        raise UserError(f"the device ran out of memory; add --resume {smaller}, which changes no update") from None
    notice(f"\nOn {len(trainer.valid):,} validation documents, with the weights of step {trainer.best_step():,}:")
    note = f"\n({evaluation.note})" if evaluation.note else ""
    notice(f"{format_table(evaluation.table)}{note}\n\nReport: {trainer.folder.path / 'report.html'}")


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
        f"{trainer.total:,} updates of {min(settings.batch_size, documents)} each"
        + (f", resuming after step {trainer.step:,}." if trainer.step else ".")
    )
    for line in task.describe(trainer.examples):
        notice(line)
