"""`bert-pretrain`: predict masked words, and whether one text follows another (Devlin et al. 2019, section 3.1)."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from minisum.data.batches import Batch, Row
from minisum.data.documents import Document
from minisum.data.examples import Example, Examples
from minisum.data.ids import encode_sentences, flatten, unflatten
from minisum.data.masking import FOLLOWS, mask_words, sentence_pairs
from minisum.data.rows import pair_row
from minisum.models.bert_heads import BertPretraining, PretrainingConfig
from minisum.text.sentences import split_sentences
from minisum.training.corpus import Corpus
from minisum.training.history import Evaluation
from minisum.training.settings import Settings, between
from minisum.training.tasks.starting import start_bert
from minisum.training.tasks.task import Task, prediction_metrics
from minisum.weights.checkpoint import Checkpoint


@dataclass(kw_only=True)
class BertPretrainSettings(Settings):
    RATES: ClassVar[tuple[float, float]] = 5e-5, 5e-5
    PAPER: ClassVar[dict[str, Any]] = {
        "size": "base",
        "vocab_size": 30_000,
        "attention_dropout": 0.1,
        "steps": 1_000_000,
        "batch_size": 64,  # passages, which give about 256 pairs
        "lr": 1e-4,
        "new_lr": 1e-4,
        "warmup": 10_000,
        "new_warmup": 10_000,
        "adam_eps": 1e-6,
    }

    init: str | None = "none"
    max_tokens: int | None = between(8, default=128)
    mask_share: float = between(0, 1, default=0.15)
    whole_words: bool = False
    batch_size: int = between(1, default=8)
    enough_documents: int = 20_000


class BertPretrainTask(Task):
    settings_class, needs, targets = BertPretrainSettings, None, ("labels", "pair_label")
    try_it = '--text "The council met on [MASK]."'

    @classmethod
    def start(cls, settings: BertPretrainSettings, corpus: Corpus) -> Checkpoint:
        bert, start = start_bert(settings, corpus)
        model = BertPretraining(bert, PretrainingConfig())
        if isinstance(start.model, BertPretraining):  # go on with whichever heads it has
            model.load_state_dict(start.model.state_dict(), strict=False)
        return Checkpoint(model, start.tokenizer)

    def prepare(self, document: Document) -> Example:
        sentences = [ids for ids in encode_sentences(self.tokenizer, split_sentences(document.text)) if ids]
        return flatten(sentences or [[self.tokenizer.unk_id]])

    def rows(self, examples: Examples, index: int, rng: random.Random) -> list[Row]:
        def other_document() -> list[list[int]]:
            return unflatten(*examples[(index + rng.randrange(1, max(len(examples), 2))) % len(examples)])

        settings, rows, sentences = self.settings, [], unflatten(*examples[index])
        pairs = list(sentence_pairs(sentences, other_document, settings.max_tokens - 3, rng))
        for first, second, label in pairs or [(sentences[0], other_document()[0], 1 - FOLLOWS)]:  # a text of one token
            row = pair_row(self.tokenizer, first, second, settings.max_tokens)
            masked, places = mask_words(row["tokens"], self.tokenizer, rng, settings.mask_share, settings.whole_words)
            labels = [row["tokens"][place] for place in places]
            rows.append(row | {"tokens": masked, "places": places, "labels": labels, "pair_label": [label]})
        return rows

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        hidden = self.model.bert(batch["tokens"], batch["segments"], batch.mask())
        masked = hidden.take_along_dim(batch["places"][..., None], dim=1).flatten(0, 1)[batch.real("places")]
        words = prediction_metrics(self.model.word_logits(masked), batch.joined("labels"), totals["labels"])
        pairs = prediction_metrics(self.model.pair_logits(hidden), batch.joined("pair_label"), totals["pair_label"])
        return {
            "loss": words["loss"] + pairs["loss"],
            "masked-word accuracy %": words["accuracy %"],
            "next-sentence accuracy %": pairs["accuracy %"],
        }

    def evaluate(self, documents: list[Document], final: bool) -> Evaluation:
        rows = self.fixed_rows(documents)
        metrics, majority = self.measure(rows), {}
        for name, field in (("masked-word", "labels"), ("next-sentence", "pair_label")):
            counts = Counter(label for row in rows for label in row[field])
            majority[f"{name} accuracy %"] = 100 * max(counts.values()) / counts.total()
        return Evaluation(metrics, {"model": metrics, "majority": majority})

    def preview(self, examples: Examples, index: int) -> Iterable[str]:
        for row in self.rows(examples, index, random.Random(self.settings.seed))[:2]:
            yield f"input    {self.spell(row['tokens'])}"
            yield "predict  " + " ".join(
                f"{place}:{self.spell([id])}" for place, id in zip(row["places"], row["labels"])
            )
            yield f"follows  {'yes' if row['pair_label'] == [FOLLOWS] else 'no'}"
