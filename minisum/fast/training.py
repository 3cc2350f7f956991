"""What makes a training step faster on each kind of hardware, applied to a finished model."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from minisum.fast.packing import skip_padding
from minisum.messages import notice
from minisum.models.transformer import Block

STEPS_TO_REPAY_COMPILING = 5000


class ByteDropout(nn.Dropout):
    """Dropout that spends one random byte on each element, eight to a draw. On a CPU, drawing is most of the cost.

    The rate is rounded to 256ths, and the scale follows the rounded rate, so the expected value is unchanged.
    """

    def forward(self, input: Tensor) -> Tensor:
        dropped = min(round(self.p * 256), 255)
        if not self.training or dropped == 0:
            return input
        words = torch.empty((input.numel() + 7) // 8, dtype=torch.int64).random_(-(2**63), None)
        keep = words.view(torch.uint8)[: input.numel()].view(input.shape).ge_(dropped)
        return input * keep.to(input.dtype).mul_(256 / (256 - dropped))


def prepare_for_training(model: nn.Module, device: torch.device, compile: bool | None, steps: int) -> None:
    for parameter in model.parameters():
        parameter.data = parameter.data.to(device, copy=True)  # no longer a view of the file that it came from
    model.to(device)
    skip_padding(model)
    if device.type == "cpu":
        alone = not (dist.is_available() and dist.is_initialized())  # ranks exchange whole gradients
        for parent in model.modules():
            for name, child in parent.named_children():
                if type(child) is nn.Dropout:
                    setattr(parent, name, ByteDropout(child.p))
                elif isinstance(child, nn.Embedding) and name == "token_embedding":
                    child.sparse = alone  # its gradient then lists only the few rows that a batch uses
    if compile or (compile is None and device.type == "cuda" and steps >= STEPS_TO_REPAY_COMPILING):
        compile_blocks(model)


def compile_blocks(model: nn.Module) -> None:
    """All blocks of a stack share one compiled program, which serves for training steps alone."""
    failures: list[Exception] = []

    def choosing(block: Block) -> Callable[..., Tensor]:
        plain, compiled = block.forward, torch.compile(block.forward, dynamic=True)

        def forward(*args: Any) -> Tensor:
            if block.training and not failures:
                try:
                    return compiled(*args)
                except torch.OutOfMemoryError:
                    raise
                except Exception as error:  # no compiler, an old card, an operator that it lacks
                    failures.append(error)
                    notice(f"Training without torch.compile, which failed here ({type(error).__name__}).")
            return plain(*args)

        return forward

    for module in model.modules():
        if isinstance(module, Block):
            module.forward = choosing(module)  # type: ignore[method-assign]
