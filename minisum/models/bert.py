"""BERT (Devlin et al. 2019, section 3): three embeddings summed, then a stack of post-norm blocks."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from minisum.models.transformer import Encoder, StackConfig, initialize


@dataclass(kw_only=True)
class BertConfig(StackConfig):
    vocab_size: int = 30522
    positions: int = 512
    segments: int = 2


class Bert(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.width)
        self.position_embedding = nn.Embedding(config.positions, config.width)
        self.segment_embedding = nn.Embedding(config.segments, config.width)
        self.embedding_norm = nn.LayerNorm(config.width, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = Encoder(config)
        initialize(self, config.width)

    def forward(self, tokens: Tensor, segments: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """Tokens, segments and mask (B, S) -> hidden states (B, S, D)."""
        x = self.token_embedding(tokens)
        x = x + self.segment_embedding(torch.zeros_like(tokens) if segments is None else segments)
        x = x + self.position_embedding.weight[: tokens.shape[1]]
        return self.blocks(self.dropout(self.embedding_norm(x)), mask)

    def extend_positions(self, positions: int) -> None:
        """Make room for longer inputs. The new positions start random (Liu and Lapata 2019, section 3.1)."""
        if positions > self.config.positions:
            extended = nn.Embedding(positions, self.config.width)
            initialize(extended)
            extended.weight.data[: self.config.positions] = self.position_embedding.weight.data
            self.position_embedding, self.config.positions = extended, positions

    def keep_layers(self, count: int) -> None:
        """Drop all but the first blocks."""
        del self.blocks[count:]
        self.config.layers = len(self.blocks)
