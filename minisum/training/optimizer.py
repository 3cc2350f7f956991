"""AdamW, with one learning-rate schedule for pretrained weights and another for new ones.

Liu and Lapata (2019, section 3.3): a new decoder needs a rate that would wreck a pretrained encoder.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from minisum.training.settings import Settings

MOMENTS = "exp_avg", "exp_avg_sq", "step"  # running means of the gradient and its square, and how many they hold


def learning_rate(step: int, total: int, peak: float, warmup: float, decay: str) -> float:
    """The rate of update `step`, counted from 1: a straight rise to `peak`, then a fall."""
    warmup = max(round(warmup * total) if warmup < 1 else warmup, 1)
    if step <= warmup:
        return peak * step / warmup
    return peak * (math.sqrt(warmup / step) if decay == "inverse-sqrt" else (total - step + 1) / (total - warmup + 1))


def new_moments(weight: Tensor) -> dict[str, Tensor]:
    return dict(zip(MOMENTS, (torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(()))))


class Optimizer:
    def __init__(self, model: nn.Module, pretrained: Iterable[Tensor], settings: Settings, total: int) -> None:
        self.settings, self.total = settings, total
        self.parameters = {name: each for name, each in model.named_parameters() if each.requires_grad}
        self.schedules: dict[str, tuple[Any, float]] = {
            "pretrained": (settings.lr, settings.warmup),
            "new": (settings.new_lr, settings.new_warmup),
        }
        known = {id(each) for each in pretrained}
        self.groups: dict[tuple[str, bool], list[str]] = {}  # (its schedule, whether it decays) -> names
        for name, each in self.parameters.items():  # biases and norms, the vectors, do not decay
            self.groups.setdefault(("pretrained" if id(each) in known else "new", each.dim() > 1), []).append(name)
        self.moments = {name: new_moments(each) for name, each in self.parameters.items()}

    def rates(self, step: int) -> dict[str, float]:
        decay = self.settings.decay
        return {part: learning_rate(step, self.total, *self.schedules[part], decay) for part, _ in self.groups}

    @torch.no_grad()
    def update(self, step: int) -> Tensor:
        """Apply the gradients, unless they are not finite. Returns 1 if so, else 0, without waiting for the device."""
        gradients = {name: each.grad.to_dense() for name, each in self.parameters.items() if each.grad is not None}
        norm = nn.utils.get_total_norm(gradients.values())
        skipped = (~norm.isfinite()).float()
        clipping = (norm / self.settings.clip).clamp(min=1) if self.settings.clip else None
        for (part, decays), members in self.groups.items():
            names = [name for name in members if name in gradients]
            means, squares, steps = ([self.moments[name][key] for name in names] for key in MOMENTS)
            # weight -= lr · (mean / (√square + eps) + decay · weight), as one kernel. This is the function inside
            # torch.optim.AdamW, whose constructor takes over a second to import the compiler.
            adamw(
                params=[self.parameters[name] for name in names],
                grads=[gradients[name] for name in names],
                exp_avgs=means,
                exp_avg_sqs=squares,
                max_exp_avg_sqs=[],
                state_steps=steps,
                lr=self.rates(step)[part],
                beta1=0.9,
                beta2=0.999,
                eps=self.settings.adam_eps,
                weight_decay=self.settings.weight_decay if decays else 0.0,
                grad_scale=clipping,  # the gradients are divided by this
                found_inf=skipped,
                fused=True,
                amsgrad=False,
                maximize=False,
            )
        for each in self.parameters.values():
            each.grad = None
        return skipped

    def state(self) -> dict[str, Tensor]:
        """The weights being trained, and Adam's moments of each."""
        held = {name: {"value": each.data, **self.moments[name]} for name, each in self.parameters.items()}
        return {f"{name}:{key}": tensor for name, tensors in held.items() for key, tensor in tensors.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        own = self.state()
        for label, tensor in tensors.items():
            own[label].copy_(tensor)
