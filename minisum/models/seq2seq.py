"""A pretrained BERT with a new Transformer decoder. With BertSum's sentence markers, it is BertSumAbs (Liu and Lapata
2019, section 3.3).

    decoder input    [CLS] rain fell [CLS] roads shut
    target           rain fell [CLS] roads shut [SEP]

Two defaults depart from the paper, for small corpora and small machines:
- The decoder may copy a token of the source, through a gate (See et al. 2017, section 2.2).
- Its embedding, which is also its output layer, has rows only for the pieces that the training data uses. Copying
  reaches the others.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minisum.models.bert import Bert
from minisum.models.bertsum import interval_segments, sentence_membership
from minisum.models.cache import BeamCache, Source, recent_tokens, target_positions
from minisum.models.decoder import Decoder, EncoderDecoder
from minisum.models.transformer import StackConfig, TiedOutput, initialize, sinusoids

CONTINUATION_SCALE = 4.0  # lets the bonus below reach a size that matters within a few hundred updates
IMPOSSIBLE = 1e-37  # in place of a chance of 0, whose logarithm takes a CPU ten times as long


@dataclass(kw_only=True)
class Seq2SeqConfig(StackConfig):
    """The decoder, sized as in BertSum's code."""

    layers: int = 6
    heads: int = 8
    ffn_width: int = 2048
    norm_eps: float = 1e-6
    tanh_gelu: bool = True
    pre_norm: bool = True
    rows: int  # of the decoder's embedding: W
    copy: bool = True
    copy_context: int = 1  # how many of the last tokens written can tell where a copied phrase goes on
    mark_sentences: bool = False


def matching_run(recent: Tensor, source: Tensor, longest: int) -> Tensor:
    """(B, T, RECENT), (B, S) -> (B, T, S): how many of the last tokens written stand just before each place.

    source               rain fell and snow fell hard
    after "snow fell"      0    0    1    0    0    2
    """
    before = recent_tokens(F.pad(source, (1, -1), value=-1), None)  # (B, S, RECENT)
    same = (recent[:, :, None] == before[:, None]) & (recent[:, :, None] >= 0)  # (B, T, S, RECENT)
    return same.flip(3)[..., :longest].cumprod(dim=3).sum(dim=3)  # from the newest back to the first that differs


class BertSeq2Seq(EncoderDecoder):
    piece_of_row: Tensor
    row_of_piece: Tensor

    def __init__(self, bert: Bert, config: Seq2SeqConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.rows, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.decoder = Decoder(config)
        self.norm = nn.LayerNorm(config.width, config.norm_eps)
        self.output = TiedOutput(self.embedding)
        self.output_bias = nn.Parameter(torch.zeros(config.rows))
        if config.copy:
            self.copy_query = nn.Linear(config.width, config.width)
            self.copy_gates = nn.Linear(config.width, 2)
        self.register_buffer("piece_of_row", torch.zeros(config.rows, dtype=torch.long))
        self.register_buffer("row_of_piece", torch.zeros(bert.config.vocab_size, dtype=torch.long))
        initialize(self)
        # The residual path carries a token's embedding e up to the output layer, where e · e is far the largest logit:
        # a new decoder would stutter. With every second sign turned, those terms cancel.
        self.norm.weight.data[::2] = -1
        self.bert = bert

    def set_pieces(self, pieces: list[int]) -> None:
        """Give these pieces the rows, which start as BERT's own. The first, [UNK], also stands for all the rest."""
        self.piece_of_row = torch.tensor(pieces)
        self.row_of_piece[self.piece_of_row] = torch.arange(len(pieces))
        self.embedding.weight.data = self.bert.token_embedding.weight.data[self.piece_of_row]

    def encode(self, tokens: Tensor, mask: Tensor | None, lengths: Tensor | None = None) -> Source:
        segments = None
        if self.config.mark_sentences and lengths is not None and self.bert.config.segments > 1:
            segments = interval_segments(sentence_membership(lengths, tokens.shape[1]))
        hidden = self.bert(tokens, segments, mask)
        source = self.decoder.read(hidden, tokens, mask)
        source.hidden = hidden if self.config.copy else None
        return source

    def decode(self, tokens: Tensor, source: Source, cache: BeamCache | None = None) -> Tensor:
        """(B, T) -> (B, T, D)"""
        x = self.embedding(self.row_of_piece[tokens]) * math.sqrt(self.config.width)
        x = x + sinusoids(target_positions(tokens, cache), self.config.width).to(x.dtype)
        return self.norm(self.decoder(self.dropout(x), source, cache))

    def row_log_probs(self, x: Tensor) -> Tensor:
        """(..., D) -> (..., W)"""
        return (self.output(x) + self.output_bias).float().log_softmax(dim=-1)

    def copying(self, x: Tensor, recent: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        """The chance (B, T) of writing from the vocabulary, and that (B, T, S) of copying each place of the source.

        A place earns a bonus if the tokens before it are the `recent` ones, which carries a copied phrase on.
        """
        assert source.hidden is not None
        gate, bonus = self.copy_gates(x).float().unbind(dim=-1)
        scores = (self.copy_query(x) @ source.hidden.mT).float() / math.sqrt(self.config.width)
        run = matching_run(recent, source.tokens, self.config.copy_context)
        scores = scores + CONTINUATION_SCALE * (1 + bonus[..., None]) * (1 + run).log2()
        copyable = (source.tokens != self.piece_of_row[0])[:, None]
        scores = scores.masked_fill(~(copyable if source.mask is None else copyable & source.mask), -1e9)
        return gate.sigmoid(), (-gate).sigmoid()[..., None] * scores.softmax(dim=-1)

    def next_log_probs(self, tokens: Tensor, source: Source, cache: BeamCache | None = None) -> Tensor:
        x = self.decode(tokens, source, cache)
        written = self.row_log_probs(x).exp()
        probs = written.new_full((*tokens.shape, len(self.row_of_piece)), IMPOSSIBLE)
        if self.config.copy:
            writing, copied = self.copying(x, recent_tokens(tokens, cache), source)
            written = written * writing[..., None]
            probs.scatter_add_(2, source.tokens[:, None].expand_as(copied), copied)
        return probs.index_add_(2, self.piece_of_row[1:], written[..., 1:]).log_()  # every row but [UNK]'s
