"""`bert-classify`: a label for a text or a pair, fine-tuned or from fixed features (Devlin et al. 2019, 4.1, 5.3)."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar

from torch import Tensor

from minisum.data.batches import Batch, Row
from minisum.data.documents import Document
from minisum.data.examples import Example, Examples
from minisum.data.ids import encode
from minisum.data.rows import pair_row
from minisum.inference.classifier import Classifier
from minisum.inference.predictor import Options
from minisum.messages import UserError
from minisum.models.bert_heads import BertClassifier, ClassifierConfig
from minisum.training.corpus import Corpus
from minisum.training.history import Evaluation, Record
from minisum.training.settings import Settings, one_of
from minisum.training.tasks.starting import start_bert
from minisum.training.tasks.task import Task, prediction_metrics
from minisum.weights.checkpoint import Checkpoint


@dataclass(kw_only=True)
class ClassifySettings(Settings):
    RATES: ClassVar[tuple[float, float]] = 5e-5, 1e-2
    PAPER: ClassVar[dict[str, Any]] = {
        "init": "google-bert/bert-base-uncased",
        "attention_dropout": 0.1,
        "pooling": "cls",
        "max_tokens": 128,
        "epochs": 3,
        "batch_size": 32,
        "lr": 2e-5,
        "new_lr": 2e-5,
    }

    freeze: bool = False
    pooling: str = one_of("mean", "cls")
    enough_documents: int = 8000
    max_epochs: int = 5
    quick_valid: int = 500

    def implied(self, given: dict[str, Any]) -> dict[str, Any]:
        """With BERT frozen only the new layer learns, so --lr is its rate."""
        rate = {"new_lr": given["lr"]} if "lr" in given else {}
        return super().implied(given) | ({"frozen_share": 1.0, "dropout": 0.0} | rate if given.get("freeze") else {})


class BertClassifyTask(Task):
    settings_class, needs = ClassifySettings, "label"

    @classmethod
    def start(cls, settings: ClassifySettings, corpus: Corpus) -> Checkpoint:
        counts = Counter(str(document.label) for document in corpus.training())
        if len(counts) < 2:
            raise UserError(f"every training document has the label {next(iter(counts))!r}; give two kinds or more")
        bert, start = start_bert(settings, corpus)
        labels = [label for label, _ in counts.most_common()]
        model = BertClassifier(
            bert, ClassifierConfig(labels=labels, dropout=settings.dropout, pooling=settings.pooling)
        )
        return Checkpoint(model, start.tokenizer)

    def prepare(self, document: Document) -> Example:
        labels = self.model.config.labels
        known = [labels.index(document.label)] if document.label in labels else []
        return encode(self.tokenizer, document.text), encode(self.tokenizer, document.text_b or ""), known

    def rows(self, examples: Examples, index: int, rng: random.Random) -> list[Row]:
        first, second, labels = examples[index]
        return [pair_row(self.tokenizer, first, second, self.settings.max_tokens) | {"labels": labels}] * len(labels)

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        logits = self.model(batch["tokens"], batch["segments"], batch.mask())
        return prediction_metrics(logits, batch.joined("labels"), totals["labels"])

    def evaluate(self, documents: list[Document], final: bool) -> Evaluation:
        classifier, truth = Classifier(self.checkpoint, self.ranks.device), [str(each.label) for each in documents]
        guesses = [each.text for each in self.ranks.map(lambda share: classifier.predict(share, Options()), documents)]
        majority = [self.model.config.labels[0]] * len(truth)
        table = {"model": label_scores(truth, guesses), "majority": label_scores(truth, majority)}
        return Evaluation({"loss": self.measure(self.fixed_rows(documents)).get("loss", 0.0)} | table["model"], table)

    def badness(self, validation: Record) -> Any:
        return -validation["accuracy %"], validation["loss"]  # the loss rises with confidence long before errors do

    def preview(self, examples: Examples, index: int) -> Iterable[str]:
        (row,) = self.rows(examples, index, random.Random(0))
        yield f"input  {self.spell(row['tokens'])}\nlabel  {self.model.config.labels[row['labels'][0]]}"

    def describe(self, examples: Examples) -> Iterable[str]:
        first, second, _ = examples.lengths.T
        cut = int((first + second + 2 + (second > 0) > self.settings.max_tokens).sum())
        yield f"{len(self.model.config.labels)} labels. Cut {cut:,} texts to {self.settings.max_tokens} (--max-tokens)."


def label_scores(truth: list[str], guesses: list[str]) -> dict[str, float]:
    """A label's F1 is 2 · hits / (times it is true + times it is guessed); macro-F1 is their plain mean."""
    hits, seen = Counter(label for label, guess in zip(truth, guesses) if label == guess), Counter(truth + guesses)
    macro_f1 = fmean(2 * hits[label] / count for label, count in seen.items())
    return {"accuracy %": 100 * hits.total() / len(truth), "macro-F1 %": 100 * macro_f1}
