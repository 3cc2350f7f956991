"""What sits on BERT: the two pretraining heads (Devlin et al. 2019, section 3.1) and a classifier (section 4.1)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minisum.models.bert import Bert
from minisum.models.transformer import initialize


@dataclass(kw_only=True)
class PretrainingConfig:
    """Published checkpoints keep both heads, one, or neither."""

    masked_words: bool = True
    next_sentence: bool = True


class BertPretraining(nn.Module):
    def __init__(self, bert: Bert, config: PretrainingConfig) -> None:
        super().__init__()
        self.config, width = config, bert.config.width
        if config.masked_words:
            self.word_transform = nn.Linear(width, width)
            self.word_norm = nn.LayerNorm(width, bert.config.norm_eps)
            self.word_bias = nn.Parameter(torch.zeros(bert.config.vocab_size))
        if config.next_sentence:
            self.pooler = nn.Linear(width, width)
            self.next_sentence = nn.Linear(width, 2)  # 0: the second text follows the first; 1: it does not
        initialize(self, width)
        self.bert = bert

    def word_logits(self, hidden: Tensor) -> Tensor:
        """(..., D) -> (..., V). This is the model's largest product, so give it the masked positions alone."""
        x = self.word_norm(F.gelu(self.word_transform(hidden)))
        return F.linear(x, self.bert.token_embedding.weight, self.word_bias)

    def pair_logits(self, hidden: Tensor) -> Tensor:
        """(B, S, D) -> (B, 2), read at [CLS]."""
        return self.next_sentence(self.pooler(hidden[:, 0]).tanh())


@dataclass(kw_only=True)
class ClassifierConfig:
    labels: list[str]
    dropout: float = 0.1
    pooling: str = "mean"  # or "cls", as in the paper


class BertClassifier(nn.Module):
    """One new layer. The mean of the tokens is the default input, since it is of use even with BERT frozen."""

    def __init__(self, bert: Bert, config: ClassifierConfig) -> None:
        super().__init__()
        self.bert, self.config = bert, config
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(bert.config.width, len(config.labels))
        initialize(self.classifier)

    def forward(self, tokens: Tensor, segments: Tensor, mask: Tensor | None = None) -> Tensor:
        """(B, S) -> logits (B, labels)"""
        hidden = self.bert(tokens, segments, mask)
        if self.config.pooling == "cls":
            pooled = hidden[:, 0]
        elif mask is None:
            pooled = hidden.mean(dim=1)
        else:
            pooled = (hidden * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        return self.classifier(self.dropout(pooled))
