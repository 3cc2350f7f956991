"""Multi-head attention (Vaswani et al. 2017, section 3.2): self, causal and cross attention are this one module."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

KeysValues = tuple[Tensor, Tensor]  # each (B, H, S, D/H)
Remember = Callable[[KeysValues], KeysValues]  # takes a step's keys and values, returns those of all steps so far

# Every kernel but cuDNN's, which plans anew for each length that it meets, and texts come in all lengths.
CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
FEW_QUERIES = 8


class Packed(Protocol):
    """In place of a mask, where one row holds several texts end to end (see fast/packing.py)."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor, dropout: float) -> Tensor: ...


Mask = Tensor | Packed | None


def attend_by_formula(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, dropout: float) -> Tensor:
    """softmax(q kᵀ / √(D/H)) v, over the keys where `mask` (B, T or 1, S) is true, or, if causal, over those so far."""
    q = q.contiguous() / math.sqrt(q.shape[3])
    # (B, H, T, S). A search's step has few queries, and is quicker if the keys are read row by row.
    scores = (k @ q.mT).mT.contiguous() if q.shape[2] <= FEW_QUERIES else q @ k.mT
    if causal:
        mask = torch.ones(1, *scores.shape[2:], dtype=torch.bool, device=q.device).tril()
    if mask is not None:
        scores = scores + torch.where(mask[:, None], 0, -math.inf).to(scores.dtype)
    return F.dropout(scores.softmax(dim=3), dropout) @ v


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Mask, causal: bool, dropout: float) -> Tensor:
    """That formula as one fused kernel, except where a CPU's kernel is slower than the formula itself."""
    if not (mask is None or isinstance(mask, Tensor)):
        return mask.attend(q, k, v, dropout)
    if q.is_cpu and (q.dtype == torch.bfloat16 or q.shape[2] <= FEW_QUERIES):
        return attend_by_formula(q, k, v, mask, causal, dropout)
    with sdpa_kernel(CUDA_KERNELS) if q.is_cuda else nullcontext():
        return F.scaled_dot_product_attention(q, k, v, None if mask is None else mask[:, None], dropout, causal)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float, cross: bool = False) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.attend = attend  # an attribute, so that fast/inference.py can lower its precision
        if cross:  # keys and values come from the source, once for a whole summary
            self.query = nn.Linear(width, width)
            self.key_value = nn.Linear(width, 2 * width)
        else:
            self.query_key_value = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (B, S, D) -> (B, H, S, D/H)

    def read(self, source: Tensor) -> KeysValues:
        """What cross attention needs of the encoder's output (B, S, D)."""
        k, v = map(self.split_heads, self.key_value(source).chunk(2, dim=-1))
        return k.contiguous(), v.contiguous()  # a search reads them again at every step, head by head

    def forward(
        self,
        x: Tensor,  # (B, T, D)
        mask: Mask = None,
        causal: bool = False,
        source: KeysValues | None = None,
        remember: Remember | None = None,
    ) -> Tensor:
        if source is not None:
            q, (k, v) = self.split_heads(self.query(x)), source
        else:
            q, k, v = map(self.split_heads, self.query_key_value(x).chunk(3, dim=-1))
            if remember is not None:
                k, v = remember((k, v))
        y = self.attend(q, k, v, mask, causal, self.dropout if self.training else 0.0)
        return self.out(y.transpose(1, 2).flatten(2))
