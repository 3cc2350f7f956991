"""The processes of a `torchrun` job. Started any other way, a job is one rank, and all of this does nothing."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from minisum.fast.devices import pick_device

Item = TypeVar("Item")
Output = TypeVar("Output")


class Ranks:
    def __init__(self, device: str | None) -> None:
        self.device = pick_device(device)
        self.rank, self.count = 0, 1
        if "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            if self.device.type == "cuda":
                self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
                torch.cuda.set_device(self.device)
            # torch would import this later, and its default arguments would then hold on to the group. `close` could
            # not end the group's threads, and they would run on while Python exits.
            import_module("torch.distributed.nn")
            if not dist.is_initialized():  # the others wait while the first prepares a corpus, which may take long
                dist.init_process_group("nccl" if self.device.type == "cuda" else "gloo", timeout=timedelta(hours=2))
            self.rank, self.count = dist.get_rank(), dist.get_world_size()
        self.leads = self.rank == 0  # the one that writes and speaks

    def sum(self, tensor: Tensor) -> Tensor:
        if self.count > 1:
            dist.all_reduce(tensor)
        return tensor

    def gather(self, value: Item) -> list[Item]:
        """Every rank's value, on every rank."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values

    def map(self, compute: Callable[[list[Item]], list[Output]], items: Sequence[Item]) -> list[Output]:
        """`compute(items)`, with each rank doing its share."""
        mine = list(items[self.rank :: self.count])
        shares = self.gather(compute(mine) if mine else [])
        return [shares[index % self.count][index // self.count] for index in range(len(items))]

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others enter once the leader has left, and find what it downloaded or prepared."""
        if not self.leads:
            self.gather(None)
        yield
        if self.leads:
            self.gather(None)

    def close(self) -> None:
        if self.count > 1:
            dist.destroy_process_group()
