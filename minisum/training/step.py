"""One update: which documents it takes, and how their gradient is summed over micro-batches and ranks."""

import random
from collections import Counter
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from minisum.data.batches import Batch, Row, batches
from minisum.data.examples import Examples
from minisum.training.tasks.task import Task

POOL = 20  # updates whose documents are sorted by length together


@lru_cache(maxsize=1)
def epoch_plan(examples: Examples, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """The documents of each update in an epoch: shuffled, but with similar lengths together."""
    rng = np.random.default_rng([seed, epoch])
    order = rng.permutation(len(examples))
    pools = np.arange(len(order)) // (batch_size * min(POOL, max(len(order) // (POOL * batch_size), 1)))
    order = order[np.lexsort((examples.lengths[order, 0], pools))]
    updates = np.split(order, range(batch_size, len(order), batch_size))
    return [updates[index] for index in rng.permutation(len(updates))]


def rows_of_step(task: Task, examples: Examples, step: int) -> list[Row]:
    """Depends on the seed and the step alone, so a resumed run, and every rank, draws the same rows."""
    settings = task.settings
    epoch, place = divmod(step - 1, -(-len(examples) // settings.batch_size))
    rng = random.Random(f"{settings.seed} {step}")
    indices = epoch_plan(examples, settings.batch_size, settings.seed, epoch)[place]
    return [row for index in indices for row in task.rows(examples, index, rng)]


class _Loss(nn.Module):
    """DistributedDataParallel watches one forward call, so the whole loss must be inside one."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.model = task, task.model

    def forward(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        with self.task.autocast():
            return self.task.loss(batch, totals)


class Gradient:
    """Called with an update's rows, it leaves their gradient in the model, and returns the task's metrics."""

    def __init__(self, task: Task) -> None:
        self.task, self.ranks = task, task.ranks
        self.loss: Any = _Loss(task)
        if self.ranks.count > 1:
            self.loss = DistributedDataParallel(self.loss, broadcast_buffers=False, gradient_as_bucket_view=True)

    def __call__(self, rows: list[Row], step: int) -> dict[str, Tensor]:
        task, ranks = self.task, self.ranks
        torch.manual_seed(random.Random(f"{task.settings.seed} {step} {ranks.rank}").getrandbits(63))  # for dropout
        totals = task.totals(rows)
        mine = sorted(rows, key=lambda row: len(row["tokens"]))[ranks.rank :: ranks.count]
        weight = 1.0 if mine else 0.0  # a rank with no rows must still join the exchange of gradients
        parts = [batch for _, batch in batches(mine or rows[:1], task.micro_batch_tokens, ranks.device)]
        metrics: dict[str, Tensor] = {}
        for batch in parts:
            with self.loss.no_sync() if ranks.count > 1 and batch is not parts[-1] else nullcontext():
                shares = self.loss(batch, totals)
                (shares["loss"] * weight * ranks.count).backward()  # the ranks' gradients are averaged; we want a sum
            metrics = {name: metrics.get(name, 0) + weight * share.detach() for name, share in shares.items()}
        return metrics
