"""BART (Lewis et al. 2020, section 2.1): a post-norm encoder and decoder that share one token embedding.

encoder input    <s> Rain fell . </s>
decoder input   </s> <s> Rain fell .
target           <s> Rain fell . </s>
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from minisum.models.cache import BeamCache, Source, target_positions
from minisum.models.decoder import Decoder, EncoderDecoder
from minisum.models.transformer import Encoder, StackConfig, TiedOutput, initialize

POSITION_OFFSET = 2  # the published tables begin with two rows that nothing uses


@dataclass(kw_only=True)
class BartConfig(StackConfig):
    layers: int = 6
    decoder_layers: int = 6
    norm_eps: float = 1e-5
    vocab_size: int = 50265
    positions: int = 1024


class PositionEmbedding(nn.Module):
    def __init__(self, config: BartConfig) -> None:
        super().__init__()
        self.position = nn.Embedding(config.positions + POSITION_OFFSET, config.width)
        self.norm = nn.LayerNorm(config.width, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(self.norm(x + self.position(positions + POSITION_OFFSET)))


class Bart(EncoderDecoder):
    logits_bias: Tensor

    def __init__(self, config: BartConfig) -> None:
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.width)
        self.source_embedding = PositionEmbedding(config)
        self.target_embedding = PositionEmbedding(config)
        self.encoder = Encoder(config)
        self.decoder = Decoder(replace(config, layers=config.decoder_layers))
        self.output = TiedOutput(self.token_embedding)
        self.register_buffer("logits_bias", torch.zeros(1, config.vocab_size))  # never trained; zero as published
        initialize(self, config.width)

    def encode(self, tokens: Tensor, mask: Tensor | None, lengths: Tensor | None = None) -> Source:
        x = self.source_embedding(self.token_embedding(tokens), torch.arange(tokens.shape[1], device=tokens.device))
        return self.decoder.read(self.encoder(x, mask), tokens, mask)

    def decode(self, tokens: Tensor, source: Source, cache: BeamCache | None = None) -> Tensor:
        """(B, T) -> (B, T, D)"""
        x = self.target_embedding(self.token_embedding(tokens), target_positions(tokens, cache))
        return self.decoder(x, source, cache)

    def logits(self, x: Tensor) -> Tensor:
        """(..., D) -> (..., V)"""
        return self.output(x).add_(self.logits_bias)

    def next_log_probs(self, tokens: Tensor, source: Source, cache: BeamCache | None = None) -> Tensor:
        return self.logits(self.decode(tokens, source, cache)).float().log_softmax(dim=-1)
