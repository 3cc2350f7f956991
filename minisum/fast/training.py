"""What makes a training step faster on each kind of hardware, applied to a finished model."""

import torch
from torch import Tensor, nn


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


def prepare_for_training(model: nn.Module, device: torch.device) -> None:
    for parameter in model.parameters():
        parameter.data = parameter.data.to(device, copy=True)  # no longer a view of the file that it came from
    model.to(device)
    if device.type == "cpu":
        for parent in model.modules():
            for name, child in parent.named_children():
                if type(child) is nn.Dropout:
                    setattr(parent, name, ByteDropout(child.p))
