"""BertSumExt (Liu and Lapata 2019, sections 3.1 and 3.2): a score for each sentence of a document.

    tokens    [CLS] rain fell [SEP] [CLS] roads shut [SEP] [CLS] ...
    segments    0    0    0     0     1     1    1     1     0

BERT reads the tokens, each sentence becomes one vector, and a small Transformer compares those vectors.

Three defaults depart from the paper, for corpora of thousands of documents where it had 287,000:
- A sentence's vector is the mean of its tokens. At [CLS], a small encoder's vectors stay so alike that the model
  learns sentence position and no more.
- A tiny network first scores each sentence by counting alone (text/cues.py), and BERT learns what that misses.
- A second output predicts how much of the sentence the summary holds. The oracle marks two or three sentences of a
  document and is silent on the near misses; this target says something of every sentence, and charges for length.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minisum.models.bert import Bert
from minisum.models.transformer import Encoder, StackConfig, sinusoids
from minisum.text.cues import CUES, SCALE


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
    cues: bool = True
    overlap: bool = True


def sentence_membership(lengths: Tensor, tokens: int) -> Tensor:
    """Sentence lengths (B, N), 0 for padding -> (B, N, S), true where token s lies in sentence n."""
    ends = lengths.cumsum(dim=1)[..., None]
    position = torch.arange(tokens, device=lengths.device)
    return (ends - lengths[..., None] <= position) & (position < ends)


def interval_segments(membership: Tensor) -> Tensor:
    """(B, N, S) -> (B, S): 1 in every second sentence, else 0."""
    return membership[:, 1::2].any(dim=1).long()


class CueScorer(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.hidden, self.out = nn.Linear(CUES, 24), nn.Linear(24, outputs)

    def forward(self, cues: Tensor) -> Tensor:
        """(..., N · CUES) -> (..., N, outputs)"""
        centred = 6 * (cues.unflatten(-1, (-1, CUES)) / SCALE - 0.5)  # so that each varies by about 1
        return self.out(self.hidden(centred.to(self.out.weight.dtype)).tanh())


class BertSumExt(nn.Module):
    def __init__(self, bert: Bert, config: BertSumConfig) -> None:
        super().__init__()
        self.bert, self.config = bert, config
        self.blocks = Encoder(config)
        if config.layers:
            self.blocks[0].attention_norm = nn.Identity()  # BERT's output is normalized already
        self.norm = nn.LayerNorm(config.width, config.norm_eps)
        self.score = nn.Linear(config.width, 2 if config.overlap else 1)
        for weight in self.blocks.parameters():
            if weight.dim() == 2:
                nn.init.xavier_uniform_(weight)
        if config.cues:
            self.by_cues = CueScorer(self.score.out_features)
            self.score.weight.data.zero_()  # so that training starts from the cues' scores

    def sentence_vectors(self, hidden: Tensor, lengths: Tensor, membership: Tensor) -> Tensor:
        """(B, S, D) -> (B, N, D)"""
        if self.config.pooling == "cls":
            starts = (lengths.cumsum(dim=1) - lengths).clamp(max=hidden.shape[1] - 1)
            return hidden.take_along_dim(starts[..., None], dim=1)
        mean = membership.to(hidden.dtype) @ hidden / lengths.clamp(min=1)[..., None]
        return F.layer_norm(mean, mean.shape[-1:])  # averaging shrinks a vector, and its position would drown it

    def forward(self, tokens: Tensor, lengths: Tensor, cues: Tensor, first: Tensor, mask: Tensor | None) -> Tensor:
        """Logits (B, N, 2) of each sentence: that the oracle picks it, and, unless that is turned off, of its overlap.

        tokens, mask (B, S); lengths (B, N) of the sentences; cues (B, N · CUES); first (B, 1), the first's number.
        """
        membership = sentence_membership(lengths, tokens.shape[1])
        segments = interval_segments(membership) if self.config.alternate_segments else None
        x = self.sentence_vectors(self.bert(tokens, segments, mask), lengths, membership)
        places = first + torch.arange(lengths.shape[1], device=tokens.device)
        x = self.blocks(x + sinusoids(places, self.config.width).to(x.dtype), lengths > 0)
        logits = self.score(self.norm(x)).float()
        return logits + self.by_cues(cues) if self.config.cues else logits
