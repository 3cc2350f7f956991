"""From rows of ids to padded tensors, in batches of similar length so that little work goes to padding."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

Row = dict[str, list[int]]  # named lists of ids; "tokens" is what the encoder reads


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU is only queued, so the host goes on to make the next batch."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class Batch:
    """Rows as tensors: `batch["tokens"]` is (B, S). Padding is zeros, which `mask` and `real` tell from ids."""

    def __init__(self, rows: Sequence[Row], device: torch.device) -> None:
        self.rows, self.device = rows, device

    def __getitem__(self, field: str) -> Tensor:
        filled = self._filled(field)
        padded = np.zeros(filled.shape, np.int64)
        padded[filled] = np.concatenate([row[field] for row in self.rows])
        return send(padded, self.device)

    def mask(self, field: str = "tokens") -> Tensor | None:
        """(B, S), false at padding. None if there is no padding, which lets attention take its fastest kernel."""
        filled = self._filled(field)
        if filled.all():
            return None
        mask = send(filled, self.device)
        vars(mask)["lengths"] = filled.sum(axis=1).tolist()  # for fast/packing.py
        return mask

    def real(self, field: str) -> Tensor:
        """Where the field's entries lie in a flattened (B · S) tensor. Unlike a mask, this never stalls a GPU."""
        return send(np.flatnonzero(self._filled(field)), self.device)

    def joined(self, field: str) -> Tensor:
        """The field's entries end to end, with no padding."""
        return send(np.concatenate([row[field] for row in self.rows], dtype=np.int64, casting="unsafe"), self.device)

    def _filled(self, field: str) -> np.ndarray:
        lengths = np.array([len(row[field]) for row in self.rows])
        return np.arange(lengths.max()) < lengths[:, None]


def group_by_length(lengths: Sequence[int], max_tokens: int, max_padding: float) -> Iterator[list[int]]:
    """Indices of the rows, longest first, in groups that pad to at most `max_tokens` (or are a single row)."""
    group: list[int] = []
    filled = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        padded = lengths[group[0]] * (len(group) + 1) if group else 0
        if padded > max_tokens or padded - filled - lengths[index] > max_padding * padded:
            yield group
            group, filled = [], 0
        group.append(index)
        filled += lengths[index]
    if group:
        yield group


def batches(rows: Sequence[Row], max_tokens: int, device: torch.device) -> Iterator[tuple[list[int], Batch]]:
    """Batches of the rows, each with the indices of those that it holds."""
    max_padding = 0.15 if device.type == "cpu" else 0.5  # as a share; a GPU loses more by one more batch
    for group in group_by_length([len(row["tokens"]) for row in rows], max_tokens, max_padding):
        yield group, Batch([rows[index] for index in group], device)
