"""BertSumExt (Liu and Lapata 2019, sections 3.1 and 3.2): a score for each sentence of a document.

    tokens    [CLS] rain fell [SEP] [CLS] roads shut [SEP] [CLS] ...
    segments    0    0    0     0     1     1    1     1     0

BERT reads the tokens, each sentence becomes one vector, and a small Transformer compares those vectors.

Two defaults depart from the paper, for corpora of thousands of documents where it had 287,000:
- A sentence's vector is the mean of its tokens. At [CLS], a small encoder's vectors stay so alike that the model
  learns sentence position and no more.
- Each token is told how much its document repeats it (`echoes` in data/windows.py). That is slow to learn from
  scratch, and a window cannot see the repeats that lie outside it.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minisum.models.bert import Bert
from minisum.models.transformer import Encoder, StackConfig, sinusoids

ECHO_LEVELS = 16


@dataclass(kw_only=True)
class BertSumConfig(StackConfig):
    """The inter-sentence layers, sized as in the authors' code."""

    layers: int = 2
    heads: int = 8
    ffn_width: int = 2048
    norm_eps: float = 1e-6
    tanh_gelu: bool = True
    pre_norm: bool = True
    pooling: str = "mean"  # or "cls"
    alternate_segments: bool = True
    echoes: bool = True


def sentence_membership(lengths: Tensor, tokens: int) -> Tensor:
    """Sentence lengths (B, N), 0 for padding -> (B, N, S), true where token s lies in sentence n."""
    ends = lengths.cumsum(dim=1)[..., None]
    position = torch.arange(tokens, device=lengths.device)
    return (ends - lengths[..., None] <= position) & (position < ends)


def interval_segments(membership: Tensor) -> Tensor:
    """(B, N, S) -> (B, S): 1 in every second sentence, else 0."""
    return membership[:, 1::2].any(dim=1).long()


def sentence_means(x: Tensor, membership: Tensor) -> Tensor:
    """(B, S, D) -> (B, N, D)"""
    return F.normalize(membership.to(x.dtype), p=1, dim=-1, eps=1) @ x


class BertSumExt(nn.Module):
    def __init__(self, bert: Bert, config: BertSumConfig) -> None:
        super().__init__()
        self.bert, self.config = bert, config
        if config.echoes:
            self.echo_embedding = nn.Embedding(ECHO_LEVELS, config.width)
        self.blocks = Encoder(config)
        if config.layers:
            self.blocks[0].attention_norm = nn.Identity()  # BERT's output is normalized already
        self.norm = nn.LayerNorm(config.width, config.norm_eps)
        self.score = nn.Linear(config.width, 1)
        for weight in self.blocks.parameters():
            if weight.dim() == 2:
                nn.init.xavier_uniform_(weight)

    def sentence_vectors(self, hidden: Tensor, lengths: Tensor, membership: Tensor) -> Tensor:
        """(B, S, D) -> (B, N, D)"""
        if self.config.pooling == "cls":
            starts = (lengths.cumsum(dim=1) - lengths).clamp(max=hidden.shape[1] - 1)
            return hidden.take_along_dim(starts[..., None], dim=1)
        mean = sentence_means(hidden, membership)
        return F.layer_norm(mean, mean.shape[-1:])  # averaging shrinks a vector, and its position would drown it

    def forward(
        self, tokens: Tensor, lengths: Tensor, echoes: Tensor, first: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """Logits (B, N) that each sentence belongs in the summary.

        tokens, echoes, mask (B, S); lengths (B, N) of the sentences; first (B, 1), the number of the first sentence.
        """
        membership = sentence_membership(lengths, tokens.shape[1])
        segments = interval_segments(membership) if self.config.alternate_segments else None
        hidden = self.bert(tokens, segments, mask)
        x = self.sentence_vectors(hidden, lengths, membership)
        if self.config.echoes:
            x = x + sentence_means(self.echo_embedding(echoes), membership)
        places = first + torch.arange(lengths.shape[1], device=tokens.device)
        x = self.blocks(x + sinusoids(places, self.config.width).to(x.dtype), lengths > 0)
        return self.score(self.norm(x)).squeeze(-1)
