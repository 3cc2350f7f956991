"""The Transformer decoder (Vaswani et al. 2017, section 3.1), and what every encoder-decoder offers."""

from collections.abc import Iterable
from functools import partial

from torch import Tensor, nn

from minisum.models.cache import BeamCache, Source
from minisum.models.transformer import Block, StackConfig


class Decoder(nn.ModuleList):
    """Blocks in which a position sees the source and the positions before it."""

    def __init__(self, config: StackConfig) -> None:
        super().__init__(Block(config, cross=True) for _ in range(config.layers))

    def read(self, hidden: Tensor, tokens: Tensor, mask: Tensor | None) -> Source:
        """The encoder's output (B, S, D), as the keys and values of each block's cross attention."""
        blocks: Iterable[Block] = self  # type: ignore[assignment]
        layers = [block.cross_attention.read(hidden) for block in blocks]
        return Source(layers, tokens, None if mask is None else mask[:, None])

    def forward(self, x: Tensor, source: Source, cache: BeamCache | None = None) -> Tensor:
        """Whole targets (B, T, D); or, with a cache, the newest token of each beam (B, K, D)."""
        mask = cache.begin_step() if cache else None
        for layer, block in enumerate(self):
            remember = partial(cache.remember, layer) if cache else None
            x = block(x, mask, cache is None, source.layers[layer], source.mask, remember)
        return x


class EncoderDecoder(nn.Module):
    """What the search asks of a model, so that one search serves all."""

    decoder: Decoder

    def encode(self, tokens: Tensor, mask: Tensor | None, lengths: Tensor | None = None) -> Source:
        """Read the documents (B, S). `lengths` (B, N) are those of the sentences, for an encoder that marks them."""
        raise NotImplementedError

    def next_log_probs(self, tokens: Tensor, source: Source, cache: BeamCache | None = None) -> Tensor:
        """For each of the tokens (B, T or K), the log-probabilities (B, T or K, V) of the token after it."""
        raise NotImplementedError
