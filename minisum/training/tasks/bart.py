"""`bart`: fine-tune BART to summarize (Lewis et al. 2020, section 3.3)."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from minisum.data.batches import Batch
from minisum.models.bart import Bart
from minisum.training.corpus import Corpus
from minisum.training.tasks.abstractive import AbstractiveSettings, AbstractiveTask, with_search
from minisum.training.tasks.starting import start_bart
from minisum.training.tasks.task import prediction_metrics
from minisum.weights.checkpoint import Checkpoint


@dataclass(kw_only=True)
class BartSettings(AbstractiveSettings):
    RATES: ClassVar[tuple[float, float]] = 5e-5, 5e-5
    PAPER: ClassVar[dict[str, Any]] = {
        "init": "facebook/bart-large",
        "attention_dropout": 0.1,
        "max_summary_tokens": 1023,
        "steps": 20_000,
        "batch_size": 80,
        "lr": 3e-5,
        "new_lr": 3e-5,
        "warmup": 500,
        "clip": 0.1,
        "length_penalty": 2.0,
        "early_stopping": True,
        "min_length": 56,
        "max_length": 142,
    }

    init: str | None = "facebook/bart-base"
    enough_documents: int = 2500
    max_epochs: int = 3


class BartTask(AbstractiveTask):
    settings_class = BartSettings

    @classmethod
    def start(cls, settings: BartSettings, corpus: Corpus) -> Checkpoint:
        start = start_bart(settings, corpus)
        return with_search(start, settings, corpus, **start.generation)

    def pretrained_parameters(self) -> Iterable[Tensor]:
        return self.model.parameters()

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        return bart_loss(self.model, batch, totals["labels"], self.settings.label_smoothing)


def bart_loss(model: Bart, batch: Batch, total: int, smoothing: float) -> dict[str, Tensor]:
    x = model.decode(batch["inputs"], model.encode(batch["tokens"], batch.mask()))
    logits = model.logits(x.flatten(0, 1)[batch.real("labels")])  # none are computed for padding
    return prediction_metrics(logits, batch.joined("labels"), total, smoothing)
