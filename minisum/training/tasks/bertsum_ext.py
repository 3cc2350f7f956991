"""`bertsum-ext`: learn to score the sentences that the greedy oracle picks (Liu and Lapata 2019, section 3.2)."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from minisum.data.batches import Batch, Row
from minisum.data.documents import Document
from minisum.data.examples import Example, Examples
from minisum.data.windows import bertsum_windows, encode_sentences, flatten, unflatten
from minisum.inference.extractive import Extractor, Scored
from minisum.inference.predictor import Result
from minisum.inference.scoring import Scoreboard, measure
from minisum.models.bertsum import BertSumConfig, BertSumExt
from minisum.text.oracle import oracle
from minisum.text.sentences import split_sentences
from minisum.training.corpus import Corpus
from minisum.training.history import SHOWN_DOCUMENTS, Evaluation
from minisum.training.settings import Settings, between, one_of
from minisum.training.tasks.starting import start_bert
from minisum.training.tasks.task import Task
from minisum.weights.checkpoint import Checkpoint

WHOLE_DOCUMENTS = 400  # a corpus up to this size is trained on whole


@dataclass(kw_only=True)
class BertSumExtSettings(Settings):
    PAPER: ClassVar[dict[str, Any]] = {
        "init": "google-bert/bert-base-uncased",
        "frozen_share": 0.0,
        "attention_dropout": 0.1,
        "pooling": "cls",
        "echoes": False,
        "later_windows": 0.0,
        "sentences": 3,
        "brevity": 0.0,
        "steps": 50_000,
        "batch_size": 30,
        "lr": 2e-5,
        "new_lr": 2e-5,
        "warmup": 10_000,
        "new_warmup": 10_000,
        "decay": "inverse-sqrt",
        "weight_decay": 0.0,
        "adam_eps": 1e-9,
        "clip": 0.0,
    }

    pooling: str = one_of("mean", "cls")
    segments: bool = True
    echoes: bool = True
    sentence_layers: int = between(0, 24, default=2)
    # The chance that a window after a document's first is trained on. A large corpus needs few of them to teach the
    # model what late sentences are worth. At 0, the model learns and is validated on first windows alone.
    later_windows: float | None = between(0, 1, default=None)
    sentences: int | None = between(1, default=None)  # of a summary; by default, the count that validates best
    brevity: float = 0.5  # see Extractor.pick


class BertSumExtTask(Task):
    settings_class = BertSumExtSettings
    validation_cost = 0.7

    @classmethod
    def start(cls, settings: BertSumExtSettings, corpus: Corpus) -> Checkpoint:
        bert, start = start_bert(settings, corpus, frozen_share=0.5)
        config = BertSumConfig(
            width=bert.config.width,
            layers=settings.sentence_layers,
            dropout=settings.dropout,
            ffn_dropout=settings.dropout,
            attention_dropout=settings.attention_dropout,
            pooling=settings.pooling,
            alternate_segments=settings.segments and bert.config.segments > 1,
            echoes=settings.echoes,
        )
        model = BertSumExt(bert, config)
        if isinstance(start.model, BertSumExt) and start.model.config == config:
            model = start.model
        return Checkpoint(model, start.tokenizer, {"sentences": settings.sentences or 3, "brevity": settings.brevity})

    def prepare(self, document: Document) -> Example:
        sentences = split_sentences(document.text)
        picks = oracle(sentences, document.summary or "", self.label_count(document))
        return *flatten(encode_sentences(self.tokenizer, sentences)), picks

    @staticmethod
    def label_count(document: Document) -> int:
        """The paper's three, or more for a summary of many lines."""
        return max(3, (document.summary or "").strip().count("\n"))

    def rows(self, examples: Examples, index: int, rng: random.Random) -> list[Row]:
        ids, lengths, picks = examples[index]
        later = self.settings.later_windows
        later = max(WHOLE_DOCUMENTS / len(examples), 0.1) if later is None else later
        return [
            row | {"labels": [int(sentence in picks) for sentence in range(run.start, run.stop)]}
            for run, row in bertsum_windows(self.tokenizer, unflatten(ids, lengths), self.settings.max_tokens)
            if run.start == 0 or rng.random() < later
        ]

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        logits = self.model(batch["tokens"], batch["lengths"], batch["echoes"], batch["first"], batch.mask())
        return sentence_metrics(logits.flatten()[batch.real("labels")], batch.joined("labels"), totals["labels"])

    def evaluate(self, checkpoint: Checkpoint, documents: list[Document], final: bool) -> Evaluation:
        extractor = Extractor(checkpoint, self.ranks.device)
        scored = self.ranks.map(lambda share: extractor.score(share, self.settings.later_windows == 0), documents)
        if final and not self.settings.sentences:
            checkpoint.usage["sentences"] = best_count(extractor, scored, documents)
        count = checkpoint.usage["sentences"]
        results = [extractor.pick(each, count) for each in scored]
        board = Scoreboard(count)
        logits, labels = list[float](), list[bool]()
        for document, each, result in zip(documents, scored, results):
            board.add(document, {"model": result.text})
            picks = oracle(each.sentences, document.summary or "", self.label_count(document))
            logits += each.logits
            labels += [sentence in picks for sentence in range(len(each.logits))]
        metrics = sentence_metrics(torch.tensor(logits), torch.tensor(labels), len(labels))
        return Evaluation.of_summaries(
            {name: float(value) for name, value in metrics.items()} | {"same as lead %": lead_share(results)},
            board,
            [result.shown(document) for document, result in zip(documents[:SHOWN_DOCUMENTS], results)],
            [LEAD_WARNING] * (lead_share(results) > 90),
        )

    def preview(self, examples: Examples, index: int) -> Iterable[str]:
        for number, row in enumerate(self.rows(examples, index, random.Random(0)), 1):
            yield f"window {number}: {len(row['tokens'])} tokens\nlabel segment pieces"
            for place, (ids, label) in enumerate(zip(unflatten(row["tokens"], row["lengths"]), row["labels"])):
                yield f"{label:5} {place % 2 * self.model.config.alternate_segments:7} {self.spell(ids)}"

    def describe(self, examples: Examples) -> Iterable[str]:
        tokens = examples.lengths[:, 0] + 2 * examples.lengths[:, 1]
        if long := int((tokens > self.settings.max_tokens).sum()):
            rest = "dropped" if self.settings.later_windows == 0 else "read in further windows"
            yield f"{long:,} documents are over {self.settings.max_tokens} tokens (--max-tokens); the rest is {rest}."


LEAD_WARNING = (
    "the model nearly always picks the first sentences, as the lead baseline does: "
    "it may have learned position and nothing else. More documents, or --set pooling=mean, help."
)


def sentence_metrics(logits: Tensor, labels: Tensor, total: int) -> dict[str, Tensor]:
    loss = F.binary_cross_entropy_with_logits(logits.float(), labels.float(), reduction="sum")
    return {"loss": loss / total, "accuracy %": 100 * ((logits > 0) == labels).sum() / total}


def lead_share(results: list[Result]) -> float:
    return 100 * fmean(result.picked == list(range(len(result.picked))) for result in results)


def best_count(extractor: Extractor, scored: list[Scored], documents: list[Document]) -> int:
    """Add sentences for as long as that raises ROUGE-1 + ROUGE-2."""

    def quality(count: int) -> float:
        rows = [measure(d.summary or "", extractor.pick(each, count).text) for d, each in zip(documents, scored)]
        return fmean(row["ROUGE-1"] + row["ROUGE-2"] for row in rows)

    count, best = 1, quality(1)
    while (longer := quality(count + 1)) > best:
        count, best = count + 1, longer
    return count
