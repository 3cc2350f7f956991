"""Making a trained model fast, from outside: its linear layers are swapped for the best kernel that works here."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn

from minisum.fast import linears
from minisum.fast.devices import has_bf16
from minisum.fast.linears import Kernel, Linear
from minisum.fast.packing import skip_padding
from minisum.messages import notice
from minisum.models.attention import Attention, Mask, attend
from minisum.models.transformer import TiedOutput

MIN_WEIGHTS = 64 * 64  # a smaller matrix is not worth a kernel of its own


class FastLinear(nn.Module):
    def __init__(self, kernel: Kernel, linear: Linear) -> None:
        super().__init__()
        self.kernel, self.linear = kernel, linear

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x)


def attend_in_bf16(q: Tensor, k: Tensor, v: Tensor, mask: Mask, causal: bool, dropout: float) -> Tensor:
    """For an encoder in int8, where attention in fp32 would take longer than all the weights."""
    return attend(q.bfloat16(), k.bfloat16(), v.bfloat16(), mask, causal, dropout).float()


def choose_kernel(name: str, weight: Tensor, precision: str) -> Kernel | None:
    """The first kernel that works of those that suit this layer, or None to leave it to plain PyTorch."""
    at_every_step = name == "output" or (name.startswith("decoder.") and not name.endswith(".key_value"))
    choices: list[Kernel] = []
    if precision == "int8" and not name.startswith("blocks."):  # the layers over sentences are a sliver of the work
        choices += [linears.int8_few_rows] * at_every_step + [linears.int8_many_rows, linears.int7_many_rows]
    elif precision == "fp32" and linears.fits_fp16(weight):
        choices.append(linears.stored_as_fp16)
    if at_every_step or torch.backends.cpu.get_cpu_capability() != "AVX2":  # there, many rows are quicker unpacked
        choices.append(linears.packed)
    return next((kernel for kernel in choices if linears.works(kernel, weight.dtype)), None)


def prepare_for_inference(model: nn.Module, device: torch.device, precision: str) -> None:
    model.eval().requires_grad_(False).to(device, torch.bfloat16 if precision == "bf16" else torch.float32)
    skip_padding(model)
    if device.type != "cpu":
        return

    def swap(name: str) -> Kernel | None:
        layer: Any = model.get_submodule(name)
        kernel = choose_kernel(name, layer.weight, precision)
        if kernel:  # the old layer is freed at once, so the model is never in memory twice
            model.set_submodule(name, FastLinear(kernel, kernel(layer.weight, getattr(layer, "bias", None))))
        return kernel

    names = [
        name
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear | TiedOutput) and layer.weight.numel() >= MIN_WEIGHTS
    ]
    # Packing a matrix takes one core, so several are packed at once. torch warns that quantized tensors are deprecated.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as pool:
        kernels = set(pool.map(swap, reversed(names)))
    if precision == "int8" and kernels.isdisjoint(linears.INTEGER_KERNELS):
        notice("No int8 kernel works with this processor and this torch: using fp32.")
    elif precision == "int8" and has_bf16(device):
        for name, layer in model.named_modules():
            if isinstance(layer, Attention) and not name.startswith(("decoder.", "blocks.")):
                layer.attend = attend_in_bf16
