"""An encoder that does no work on padding: a batch's texts run end to end as one row, each attending only to itself."""

from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from minisum.data.batches import send
from minisum.messages import notice
from minisum.models.attention import attend
from minisum.models.transformer import Encoder


class TextByText(NamedTuple):
    """For a CPU, whose caches hold one text's scores."""

    lengths: list[int]

    def attend(self, q: Tensor, k: Tensor, v: Tensor, dropout: float) -> Tensor:
        # Cut and joined as (1, S, H, D/H), the order in which the layers before and after keep them in memory.
        texts = zip(*(each.transpose(1, 2).split(self.lengths, dim=1) for each in (q, k, v)))
        ys = [
            attend(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), None, False, dropout) for q, k, v in texts
        ]
        return torch.cat([y.transpose(1, 2) for y in ys], dim=1).transpose(1, 2)


class AllAtOnce(NamedTuple):
    """For a GPU, where flash attention can be told where the texts begin. It needs 16 bits, and has no dropout."""

    starts: Tensor  # of each text, and then the end of the last
    longest: int

    @classmethod
    def of(cls, lengths: list[int], device: torch.device) -> "AllAtOnce":
        return cls(send(np.array([0, *accumulate(lengths)], np.int32), device), max(lengths))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, dropout: float) -> Tensor:
        from torch.nn.attention.varlen import varlen_attn

        q, k, v = (each[0].transpose(0, 1) for each in (q, k, v))  # (S, H, D/H)
        y = cast(Tensor, varlen_attn(q, k, v, self.starts, self.starts, self.longest, self.longest))
        return y.transpose(0, 1)[None]


def run_packed(encoder: Encoder, x: Tensor, lengths: list[int]) -> Tensor:
    """What `encoder(x, mask)` gives at the real positions, with zeros at the padding."""
    real = send(np.flatnonzero(np.arange(x.shape[1]) < np.array(lengths)[:, None]), x.device)
    packed = TextByText(lengths) if x.is_cpu else AllAtOnce.of(lengths, x.device)
    row = x.flatten(0, 1).index_select(0, real)[None]
    for block in encoder:
        row = block(row, packed)
    return row.new_zeros(x.shape).flatten(0, 1).index_copy(0, real, row[0]).view(x.shape)


def skip_padding(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, Encoder) and len(module):
            _pack_where_possible(module)


def _pack_where_possible(encoder: Encoder) -> None:
    padded, dropout, works = encoder.forward, encoder.get_submodule("0.attention").dropout, True

    def forward(x: Tensor, mask: Tensor | None) -> Tensor:
        nonlocal works
        lengths = getattr(mask, "lengths", None)  # noted by Batch.mask, since counting them would stall the GPU
        in_bf16 = x.dtype == torch.bfloat16 or torch.is_autocast_enabled(x.device.type)
        if works and lengths and (x.is_cpu or (in_bf16 and not (encoder.training and dropout))):
            try:
                return run_packed(encoder, x, lengths)
            except torch.OutOfMemoryError:
                raise
            except (RuntimeError, ImportError, TypeError) as error:
                works = False
                notice(f"Padding the batches, since packed attention failed here ({type(error).__name__}).")
        return padded(x, mask)

    encoder.forward = forward  # type: ignore[method-assign]
