"""An encoder that does no work on padding: a batch's texts run end to end as one row, each attending only to itself.

Only flash attention on CUDA can be told where the texts begin. It needs 16-bit numbers, and has no dropout.
"""

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from minisum.data.batches import send
from minisum.messages import notice
from minisum.models.attention import Packed
from minisum.models.transformer import Encoder


def run_packed(encoder: Encoder, x: Tensor, lengths: list[int]) -> Tensor:
    """What `encoder(x, mask)` gives at the real positions, with zeros at the padding."""
    real = send(np.flatnonzero(np.arange(x.shape[1]) < np.array(lengths)[:, None]), x.device)
    packed = Packed(send(np.array([0, *accumulate(lengths)], np.int32), x.device), x.shape[1])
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
        if works and lengths and in_bf16 and not (encoder.training and dropout):
            try:
                return run_packed(encoder, x, lengths)
            except torch.OutOfMemoryError:
                raise
            except (RuntimeError, ImportError, TypeError) as error:
                works = False
                notice(f"Padding the batches, since packed attention failed here ({type(error).__name__}).")
        return padded(x, mask)

    encoder.forward = forward  # type: ignore[method-assign]
