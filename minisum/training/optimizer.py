"""AdamW, with one learning-rate schedule for pretrained weights and another for new ones.

Liu and Lapata (2019, section 3.3): a new decoder needs a rate that would wreck a pretrained encoder.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from minisum.training.settings import Settings


def learning_rate(step: int, total: int, peak: float, warmup: float, decay: str) -> float:
    """The rate of update `step`, counted from 1: a straight rise to `peak`, then a fall."""
    warmup = max(round(warmup * total) if warmup < 1 else warmup, 1)
    if step <= warmup:
        return peak * step / warmup
    return peak * (math.sqrt(warmup / step) if decay == "inverse-sqrt" else (total - step + 1) / (total - warmup + 1))


class Optimizer:
    def __init__(self, model: nn.Module, pretrained: Iterable[Tensor], settings: Settings, total: int) -> None:
        self.settings, self.total = settings, total
        self.parameters = {name: each for name, each in model.named_parameters() if each.requires_grad}
        self.schedules: dict[str, tuple[Any, float]] = {
            "pretrained": (settings.lr, settings.warmup),
            "new": (settings.new_lr, settings.new_warmup),
        }
        known = {id(each) for each in pretrained}
        groups: dict[tuple[str, bool], list[Tensor]] = {}
        for each in self.parameters.values():
            groups.setdefault(("pretrained" if id(each) in known else "new", each.dim() > 1), []).append(each)
        self.adamw = torch.optim.AdamW(
            [  # biases and norms, the vectors, do not decay
                {"params": members, "part": part, "weight_decay": settings.weight_decay if is_matrix else 0.0}
                for (part, is_matrix), members in groups.items()
            ],
            eps=settings.adam_eps,
            fused=True,
        )

    def rates(self, step: int) -> dict[str, float]:
        parts = [group["part"] for group in self.adamw.param_groups]
        return {part: learning_rate(step, self.total, *self.schedules[part], self.settings.decay) for part in parts}

    def update(self, step: int) -> Tensor:
        """Apply the gradients, unless they are not finite. Returns 1 if so, else 0, without waiting for the device."""
        rates = self.rates(step)
        for group in self.adamw.param_groups:
            group["lr"] = rates[group["part"]]
        norm = nn.utils.get_total_norm([each.grad for each in self.parameters.values() if each.grad is not None])
        skipped = (~norm.isfinite()).float()
        # The fused kernel reads these two on the device: it divides the gradients by one, and skips if the other is 1.
        scale = (norm / self.settings.clip).clamp(min=1) if self.settings.clip else None
        vars(self.adamw).update(grad_scale=scale, found_inf=skipped)
        self.adamw.step()
        self.adamw.zero_grad()
        return skipped

    def state(self) -> dict[str, Tensor]:
        """The weights being trained, and Adam's moments of each."""
        tensors: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            held = {"value": parameter, **self.adamw.state.get(parameter, {})}
            tensors |= {f"{name}:{key}": tensor for key, tensor in held.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for label, tensor in tensors.items():
            name, key = label.split(":")
            parameter = self.parameters[name]
            if key == "value":
                parameter.data.copy_(tensor)
            else:
                self.adamw.state[parameter][key] = tensor.to(parameter.device, copy=True)
