"""Faster ways to compute x Wᵀ + b on a CPU. Each takes W and b, and returns the function of x.

A decoder's step multiplies a few rows by every weight, so it waits on memory, and what counts is the weights' size and
order. An encoder multiplies hundreds of rows, so it waits on arithmetic. The operators are private to torch and differ
between processors and versions, so none is used until `works` has held it against the formula.
"""

import warnings
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

Linear = Callable[[Tensor], Tensor]
Kernel = Callable[[Tensor, Tensor | None], Linear]
ops = torch.ops


def packed(weight: Tensor, bias: Tensor | None) -> Linear:
    """fp32 or bf16, stored in the order in which oneDNN reads it."""
    ordered = ops.mkldnn._reorder_linear_weight(weight, 32)
    return lambda x: ops.mkldnn._linear_pointwise(x, ordered, bias, "none", [], "")


def stored_as_fp16(weight: Tensor, bias: Tensor | None) -> Linear:
    """Half the bytes to read, with arithmetic in fp32. Exact for weights that were trained in fp16, as BART's were."""
    ordered = ops.quantized.linear_prepack_fp16(weight, bias)
    return lambda x: ops.quantized.linear_dynamic_fp16(x, ordered)


def fits_fp16(weight: Tensor) -> bool:
    return all(torch.equal(rows.half().float(), rows) for rows in weight.split(128))


def row_scales(matrix: Tensor, levels: int) -> Tensor:
    """For each row, the step that makes its largest entry `levels` steps from zero."""
    return torch.maximum(matrix.amax(-1, keepdim=True), -matrix.amin(-1, keepdim=True)).clamp(min=1e-12) / levels


def int8_few_rows(weight: Tensor, bias: Tensor | None) -> Linear:
    """A quarter of the bytes to read. fbgemm rounds x as it goes, to 7 bits so that no processor's sums overflow."""
    scales = row_scales(weight, 127).flatten().double()
    rounded = torch.quantize_per_channel(weight, scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8)
    ordered = ops.quantized.linear_prepack(rounded, bias)
    return lambda x: ops.quantized.linear_dynamic(x, ordered, True)


def int8_many_rows(weight: Tensor, bias: Tensor | None, levels: int = 127) -> Linear:
    """x Wᵀ ≈ s_x s_w · round(x / s_x) round(W / s_w)ᵀ, with a scale for each token and each row of W."""
    scales = row_scales(weight, levels)
    ordered = ops.onednn.qlinear_prepack((weight / scales).round_().to(torch.int8), None)
    scales, zeros = scales.flatten(), torch.zeros(len(weight), dtype=torch.long)
    offset = torch.zeros(len(weight)) if bias is None else bias
    # Unsigned bytes count from 128, and the half turns truncation into rounding. A whole row, or torch won't vectorize.
    middle = torch.full(weight.shape[1:], 128.5)

    def linear(x: Tensor) -> Tensor:
        steps = row_scales(x, 127)
        rounded = torch.addcdiv(middle, x, steps).to(torch.uint8)
        y = ops.onednn.qlinear_pointwise(
            rounded, 1.0, 128, ordered, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(offset, y, steps, out=y)

    return linear


def int7_many_rows(weight: Tensor, bias: Tensor | None) -> Linear:
    """For processors without VNNI, which add pairs of products in 16 bits: full bytes would overflow them."""
    return int8_many_rows(weight, bias, levels=63)


INTEGER_KERNELS = (int8_few_rows, int8_many_rows, int7_many_rows)


@cache
def works(kernel: Kernel, dtype: torch.dtype) -> bool:
    """Whether the kernel runs here and gives the right answer, on entries as large as it can meet."""
    generator = torch.Generator().manual_seed(0)
    weight, x = (torch.randn(shape, generator=generator).sign().to(dtype) for shape in ((96, 64), (2, 5, 64)))
    bias = torch.arange(96).to(dtype)
    try:
        with warnings.catch_warnings(action="ignore"), torch.inference_mode():
            error = (kernel(weight, bias)(x) - F.linear(x, weight, bias)).abs().max()
        return bool(error < (1.0 if kernel in INTEGER_KERNELS else 1e-4))
    except Exception:  # a missing operator, a changed signature, an unsupported processor
        return False
