"""What the loop asks of a task. A document becomes an example once, and an example becomes rows at each epoch."""

import random
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from minisum.data.batches import Batch, Row, batches
from minisum.data.documents import Document
from minisum.data.examples import Example, Examples
from minisum.fast.devices import pick_precision
from minisum.messages import progress
from minisum.training.corpus import Corpus
from minisum.training.history import Evaluation, Record
from minisum.training.ranks import Ranks
from minisum.training.settings import Settings
from minisum.weights.checkpoint import Checkpoint


class Task:
    settings_class: ClassVar[type[Settings]]
    needs: ClassVar[str | None] = "summary"  # what a document must have beside its text
    targets: ClassVar[tuple[str, ...]] = ("labels",)  # the fields of a row that the model predicts
    validation_cost: ClassVar[float] = 0.4  # of a document, beside training on it; for the estimate of time
    try_it: ClassVar[str] = "article.txt"  # what to give sample.py

    def __init__(self, settings: Any, checkpoint: Checkpoint, ranks: Ranks) -> None:
        self.settings, self.checkpoint, self.ranks = settings, checkpoint, ranks
        self.tokenizer = checkpoint.tokenizer
        self.precision = pick_precision(settings.precision, ranks.device, training=True)
        # A CPU is fastest on what fits its caches, but in bf16 each pass must also round all the weights.
        on_cpu = 2048 if self.precision == "bf16" else 1024
        self.micro_batch_tokens = settings.micro_batch_tokens or (on_cpu if ranks.device.type == "cpu" else 16384)

    @property
    def model(self) -> Any:
        return self.checkpoint.model

    # What each task defines.

    @classmethod
    def start(cls, settings: Any, corpus: Corpus) -> Checkpoint:
        """The model before its first update. Fills in the settings that were left open."""
        raise NotImplementedError

    def prepare(self, document: Document) -> Example:
        """The slow work that never changes: splitting, tokenizing, labelling. The first field is the text's ids."""
        raise NotImplementedError

    def rows(self, examples: Examples, index: int, rng: random.Random) -> list[Row]:
        """What the model sees of an example this time: cut, masked or noised."""
        raise NotImplementedError

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        """This batch's share of the update's mean "loss" and other metrics: its sums, divided by `totals`."""
        raise NotImplementedError

    def evaluate(self, documents: list[Document], final: bool) -> Evaluation:
        raise NotImplementedError

    def preview(self, examples: Examples, index: int) -> Iterable[str]:
        """Lines that show an example as the model will see it."""
        raise NotImplementedError

    # What a task may change.

    def begin(self, examples: Examples) -> None:
        """Whatever is done once with the whole corpus, before the first update."""

    def pretrained_parameters(self) -> Iterable[Tensor]:
        """Those that follow `lr`. The others follow `new_lr`."""
        return self.model.bert.parameters()

    def describe(self, examples: Examples) -> Iterable[str]:
        """What the user should know about the prepared corpus, such as how much of it is cut."""
        return ()

    def badness(self, validation: Record) -> Any:
        """The weights that are kept are those of the least bad validation."""
        return validation["loss"]

    # What all share.

    def totals(self, rows: list[Row]) -> Counter[str]:
        """How many predictions of each kind the rows call for."""
        return Counter({name: sum(len(row[name]) for row in rows) for name in self.targets})

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.ranks.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    def fixed_rows(self, documents: list[Document]) -> list[Row]:
        """Rows with the same masks or noise at every validation."""
        examples, rng = Examples.of(documents, self.prepare), random.Random(0)
        return [row for index in range(len(examples)) for row in self.rows(examples, index, rng)]

    def measure(self, rows: list[Row]) -> dict[str, float]:
        """The means of what `loss` returns."""
        totals, sums = self.totals(rows), Counter[str]()
        mine = list(batches(rows[self.ranks.rank :: self.ranks.count], self.micro_batch_tokens, self.ranks.device))
        for _, batch in progress(mine, desc="validating", unit="batch", delay=3):
            sums.update({name: float(share) for name, share in self.loss(batch, totals).items()})
        shares = self.ranks.gather(sums)
        return {name: sum(share[name] for share in shares) for name in shares[0]}

    def spell(self, ids: Iterable[int]) -> str:
        return " ".join(self.tokenizer.pieces[id] for id in ids)


def prediction_metrics(logits: Tensor, labels: Tensor, total: int, smoothing: float = 0.0) -> dict[str, Tensor]:
    """Cross-entropy and accuracy of logits (n, classes), as n of an update's `total` predictions."""
    loss = F.cross_entropy(logits.float(), labels, reduction="sum", label_smoothing=smoothing)
    return {"loss": loss / total, "accuracy %": 100 * (logits.max(dim=1).indices == labels).sum() / total}
