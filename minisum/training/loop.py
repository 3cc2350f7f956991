"""The one training loop. It knows no task by name: a task gives it rows, a loss and an evaluation."""

import copy
import json
import math
import time
from pathlib import Path

import torch
from torch import Tensor

from minisum.data.documents import Document
from minisum.data.examples import Examples
from minisum.fast.inference import prepare_for_inference
from minisum.fast.memory import keeping_freed_memory
from minisum.messages import UserError, duration, notice, progress
from minisum.training.folder import RunFolder
from minisum.training.history import Evaluation, Record, write_history, write_report
from minisum.training.optimizer import Optimizer
from minisum.training.signals import StopRequest
from minisum.training.step import Gradient, rows_of_step
from minisum.training.tasks.task import Task
from minisum.weights.checkpoint import load_checkpoint
from minisum.weights.tensors import read_safetensors, write_safetensors

MAX_SKIPS_IN_A_ROW = 10
MAX_STEPS_BETWEEN_VALIDATIONS = 2000
TIMED_STEPS = 3  # before the run says how long it will take. They follow the first, which must find memory and kernels


@torch.no_grad()
def validate(task: Task, documents: list[Document], final: bool) -> Evaluation:
    task.model.eval()
    return task.evaluate(documents, final)


class Trainer:
    def __init__(self, task: Task, examples: Examples, valid: list[Document], folder: RunFolder) -> None:
        self.task, self.examples, self.valid, self.folder = task, examples, valid, folder
        self.settings, self.ranks = task.settings, task.ranks
        self.total = self.settings.total_steps(len(examples))
        self.log_every = min(max(self.total // 40, 1), 50)
        self.validate_every = min(math.ceil(self.total / self.settings.validations), MAX_STEPS_BETWEEN_VALIDATIONS)
        self.optimizer = Optimizer(task.model, task.pretrained_parameters(), self.settings, self.total)
        self.gradient = Gradient(task)
        # With the optimizer's state, these two are all that a resumed run needs: randomness follows from the step.
        self.step = 0
        self.records: list[Record] = []
        self.unlogged: list[dict[str, Tensor]] = []
        self.skips_in_a_row = 0
        self.saved_at = time.monotonic()

    def train(self) -> Evaluation:
        with StopRequest() as stop, keeping_freed_memory():
            if self.step:
                self.validate_if_due()  # a run may have stopped between saving and validating
            else:
                self.task.begin(self.examples)
            self.take_steps(stop)
        return self.finish()

    def take_steps(self, stop: StopRequest) -> None:
        with progress(total=self.total, initial=self.step, unit="step", smoothing=0) as bar:
            first_step, started = self.step + 1, 0.0
            while self.step < self.total:
                self.update()
                bar.update()
                if self.step == first_step:
                    started = time.monotonic()
                elif self.step == first_step + TIMED_STEPS:
                    self.say_time_left(first_step, time.monotonic() - started)
                on_log_step = self.step % self.log_every == 0 or self.step == self.total
                if on_log_step:
                    bar.set_postfix(loss=self.log().get("loss"), refresh=False)
                if on_log_step or self.ranks.count == 1:  # ranks must stop together, and agreeing costs a wait
                    self.save_or_stop(stop)
                self.validate_if_due()

    def update(self) -> None:
        self.step += 1
        self.task.model.train()
        metrics = self.gradient(rows_of_step(self.task, self.examples, self.step), self.step)
        self.unlogged.append(metrics | {"skipped": self.optimizer.update(self.step) / self.ranks.count})

    def log(self) -> Record:
        """Fetch the latest updates' metrics: the only time that training waits for the device."""
        names = list(self.unlogged[0])
        values = self.ranks.sum(torch.stack([torch.stack(list(each.values())).float() for each in self.unlogged]))
        self.unlogged = []
        skipped = values[:, -1] > 0.5
        for was_skipped in skipped.tolist():
            self.skips_in_a_row = self.skips_in_a_row + 1 if was_skipped else 0
        if self.skips_in_a_row >= min(MAX_SKIPS_IN_A_ROW, self.total):
            kept = f"; the last good weights are in {self.folder.path}" if self.folder.state.exists() else ""
            raise UserError(
                f"the loss or its gradient was not finite {self.skips_in_a_row} times in a row{kept}; lower --lr"
            )
        record: Record = {"step": self.step, "split": "train"}
        if not skipped.all():
            record |= zip(names[:-1], values[~skipped].mean(dim=0).tolist())
        if skipped.any():
            record["skipped"] = int(skipped.sum())
            notice(f"Step {self.step}: skipped {record['skipped']} update(s) whose gradient was not finite.")
        record |= {f"learning rate: {part}": rate for part, rate in self.optimizer.rates(self.step).items()}
        self.records.append(record)
        return record

    def validate_if_due(self) -> None:
        done = self.validations()
        if (self.step % self.validate_every and self.step < self.total) or (done and done[-1]["step"] == self.step):
            return
        self.save()  # first, so that a fault in evaluation costs no training
        with self.task.autocast():
            evaluation = validate(self.task, self.quick_documents(), final=False)
        baselines = {system: row for system, row in evaluation.table.items() if system != "model"}
        self.records.append({"step": self.step, "split": "valid", **evaluation.metrics, "baselines": baselines})
        if self.best_step() == self.step and self.ranks.leads:
            self.task.checkpoint.save(self.folder.path)
        notice(f"Step {self.step}: {evaluation.headline()}")
        for sample in evaluation.samples:
            notice("  > " + sample.replace("\n", " / ")[:300])
        self.report(evaluation, len(self.quick_documents()))

    def finish(self) -> Evaluation:
        """Evaluate the best weights as sample.py would run them, on all the validation documents."""
        self.ranks.gather(None)  # the leader has written them
        best = copy.copy(self.task)
        best.checkpoint = load_checkpoint(self.folder.path, self.settings.mecab_dict)
        self.ranks.gather(None)
        prepare_for_inference(best.model, self.ranks.device, best.precision)
        evaluation = validate(best, self.valid, final=True)
        self.records.append({"step": self.step, "split": "final", "best_step": self.best_step(), **evaluation.metrics})
        if self.ranks.leads:
            best.checkpoint.save_settings(self.folder.path)  # which the evaluation may have settled
        self.report(evaluation, len(self.valid))
        self.save()
        return evaluation

    def quick_documents(self) -> list[Document]:
        return self.valid[:: math.ceil(len(self.valid) / self.settings.quick_valid)]

    def validations(self) -> list[Record]:
        return [record for record in self.records if record["split"] == "valid"]

    def best_step(self) -> int:
        return min(self.validations(), key=lambda each: (math.isnan(each["loss"]), self.task.badness(each)))["step"]

    def save_or_stop(self, stop: StopRequest) -> None:
        overdue = time.monotonic() - self.saved_at > 60 * self.settings.save_minutes
        if any(self.ranks.gather(stop.requested)):
            self.save()
            raise KeyboardInterrupt(f"Stopped and saved at step {self.step}. To go on, add --resume to the command.")
        if overdue and self.ranks.leads and not (self.unlogged and self.ranks.count > 1):
            self.save()

    def save(self) -> None:
        if self.unlogged:
            self.log()
        if self.ranks.leads:
            if not self.validations():  # until there is a best, the latest weights stand in for it
                self.task.checkpoint.save(self.folder.path)
            progress = json.dumps({"step": self.step, "records": self.records})
            write_safetensors(self.folder.state, self.optimizer.state(), {"progress": progress})
            write_history(self.folder.path, self.records)
        self.saved_at = time.monotonic()

    def restore(self, state: Path) -> None:
        tensors, metadata = read_safetensors(state)
        self.optimizer.restore(tensors)
        saved = json.loads(metadata["progress"])
        self.step, self.records = saved["step"], saved["records"]

    def report(self, evaluation: Evaluation, documents: int) -> None:
        for warning in evaluation.warnings:
            notice(f"Warning: {warning}")
        if self.ranks.leads:
            facts = {
                "Started from": str(self.settings.init),
                "Training documents": f"{len(self.examples):,}",
                "Validation documents": f"{documents:,} in the table, {len(self.quick_documents()):,} in the curves",
                "Step": f"{self.step:,} of {self.total:,}",
                "Best weights": f"step {self.best_step():,}",
            }
            facts |= {"Baselines": evaluation.note} if evaluation.note else {}
            write_history(self.folder.path, self.records)
            write_report(self.folder.path, self.settings.task, facts, self.records, evaluation)

    def say_time_left(self, first_step: int, seconds: float) -> None:
        """Scale the first updates' time by their tokens, since an update's documents are of one length."""

        def tokens(steps: range) -> float:
            rows = [row for step in steps for row in rows_of_step(self.task, self.examples, step)]
            return sum(len(row["tokens"]) for row in rows) / len(steps)

        typical = tokens(range(1, self.total + 1, math.ceil(self.total / 30)))
        step_seconds = seconds / TIMED_STEPS * typical / tokens(range(first_step + 1, self.step + 1))
        steps = self.total - self.step
        validated = len(self.valid) + len(self.quick_documents()) * math.ceil(steps / self.validate_every)
        steps += round(validated * self.task.validation_cost / self.settings.batch_size)
        notice(f"This will take about {duration(steps * step_seconds)}. Ctrl-C saves and stops.")
