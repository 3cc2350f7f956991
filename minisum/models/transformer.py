"""The Transformer block (Vaswani et al. 2017, section 3). Every encoder and decoder here is a stack of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from minisum.models.attention import Attention, KeysValues, Mask, Remember


@dataclass(kw_only=True)
class StackConfig:
    width: int = 768
    layers: int = 12
    heads: int = 12
    ffn_width: int = 3072
    dropout: float = 0.1
    attention_dropout: float = 0.1
    ffn_dropout: float = 0.0
    norm_eps: float = 1e-12
    tanh_gelu: bool = False  # GELU by its tanh approximation, not by erf
    pre_norm: bool = False


class Block(nn.Module):
    """Self-attention, then cross attention if this is a decoder's block, then a feed-forward network."""

    def __init__(self, config: StackConfig, cross: bool = False) -> None:
        super().__init__()
        self.pre_norm = config.pre_norm
        self.attention = Attention(config.width, config.heads, config.attention_dropout)
        self.attention_norm: nn.Module = nn.LayerNorm(config.width, config.norm_eps)
        if cross:
            self.cross_attention = Attention(config.width, config.heads, config.attention_dropout, cross=True)
            self.cross_attention_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.ffn_in = nn.Linear(config.width, config.ffn_width)
        self.gelu = nn.GELU("tanh" if config.tanh_gelu else "none")
        self.ffn_dropout = nn.Dropout(config.ffn_dropout)
        self.ffn_out = nn.Linear(config.ffn_width, config.width)
        self.ffn_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def residual(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(sublayer(norm(x)))
        return norm(x + self.dropout(sublayer(x)))

    def forward(
        self,
        x: Tensor,  # (B, T, D)
        mask: Mask = None,  # (B, T or 1, T): what each position may see; None for all
        causal: bool = False,
        source: KeysValues | None = None,
        source_mask: Tensor | None = None,  # (B, 1, S)
        remember: Remember | None = None,
    ) -> Tensor:
        x = self.residual(x, self.attention_norm, lambda x: self.attention(x, mask, causal, remember=remember))
        if source is not None:
            x = self.residual(
                x, self.cross_attention_norm, lambda x: self.cross_attention(x, source_mask, source=source)
            )
        return self.residual(x, self.ffn_norm, lambda x: self.ffn_out(self.ffn_dropout(self.gelu(self.ffn_in(x)))))


class Encoder(nn.ModuleList):
    """Blocks in which every position sees every other."""

    def __init__(self, config: StackConfig) -> None:
        super().__init__(Block(config) for _ in range(config.layers))

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """(B, S, D) -> (B, S, D). `mask` (B, S) is false at padding, or None where there is none."""
        for block in self:
            x = block(x, None if mask is None else mask[:, None])
        return x


class TiedOutput(nn.Module):
    """(..., D) -> (..., V): the output layer whose matrix is a token embedding's (Press and Wolf 2017)."""

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.tied = (embedding,)  # in a tuple, so that the matrix is not counted and saved a second time

    @property
    def weight(self) -> Tensor:
        return self.tied[0].weight

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight.T


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(...) -> (..., D): dimension 2i is sin(position / 10000^(2i/D)), and 2i + 1 is the cosine."""
    angles = positions[..., None] * 10000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


def initialize(model: nn.Module, width: int = 768) -> None:
    """How BERT and BART start: weights normal with deviation 0.02, biases zero.

    That figure suits their width. A narrower stack sums fewer terms, so it gets larger ones: at 0.02 its attention
    starts so flat that for a long time it learns word frequencies and nothing else.
    """
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Embedding):
            nn.init.normal_(layer.weight, std=0.02 * math.sqrt(max(768 / width, 1)))
        if isinstance(layer, nn.Linear) and layer.bias is not None:
            nn.init.zeros_(layer.bias)
