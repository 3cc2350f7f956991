"""`bertsum-ext`: learn to score the sentences that the greedy oracle picks (Liu and Lapata 2019, section 3.2)."""

import math
import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.special import entr

from minisum.data.batches import Batch, Row
from minisum.data.documents import Document
from minisum.data.examples import Example, Examples
from minisum.data.ids import encode_sentences, flatten, unflatten
from minisum.data.windows import bertsum_windows
from minisum.inference.extractive import Extractor, Scored
from minisum.inference.predictor import Result
from minisum.inference.scoring import Scoreboard, measure
from minisum.messages import progress
from minisum.models.bertsum import BertSumConfig, BertSumExt
from minisum.text.cues import cues
from minisum.text.oracle import greedy_picks, overlaps
from minisum.text.sentences import split_sentences
from minisum.text.words import words_of_each
from minisum.training.corpus import Corpus
from minisum.training.history import SHOWN_DOCUMENTS, Evaluation
from minisum.training.settings import Settings, between, one_of
from minisum.training.tasks.starting import start_bert
from minisum.training.tasks.task import Task
from minisum.weights.checkpoint import Checkpoint

WHOLE_DOCUMENTS = 400  # a corpus up to this size is trained on whole
CUE_DOCUMENTS = 4000  # are plenty for its few hundred weights
CUE_PENALTY = 3  # on their squares; it weighs against the whole corpus, and so matters for a small one
OVERLAP_WEIGHT = 2  # its errors are smaller than those of the 0 or 1


@dataclass(kw_only=True)
class BertSumExtSettings(Settings):
    PAPER: ClassVar[dict[str, Any]] = {
        "init": "google-bert/bert-base-uncased",
        "frozen_share": 0.0,
        "attention_dropout": 0.1,
        "pooling": "cls",
        "cues": False,
        "overlap": False,
        "later_windows": 0.0,
        "sentences": 3,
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
    cues: bool = True
    overlap: bool = True
    sentence_layers: int = between(0, 24, default=2)
    # The chance that a window after a document's first is trained on. A large corpus needs few of them to teach the
    # model what late sentences are worth. At 0, the model learns and is validated on first windows alone.
    later_windows: float | None = between(0, 1, default=None)
    sentences: int | None = between(1, default=None)  # of a summary; by default, the count that validates best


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
            cues=settings.cues,
            overlap=settings.overlap,
        )
        model = BertSumExt(bert, config)
        if isinstance(start.model, BertSumExt) and start.model.config == config:
            model = start.model
        return Checkpoint(model, start.tokenizer, {"sentences": settings.sentences or 3})

    def prepare(self, document: Document) -> Example:
        sentences = split_sentences(document.text)
        wanted, *given = words_of_each([document.summary or "", *sentences])
        return *flatten(encode_sentences(self.tokenizer, sentences)), cues(given), *targets(given, wanted, document)

    def begin(self, examples: Examples) -> None:
        """Fit the cues' scorer. It is so small that all the sentences make one batch, which L-BFGS fits in seconds."""
        if not self.model.config.cues:
            return
        chosen = [examples[index][2:] for index in range(0, len(examples), math.ceil(len(examples) / CUE_DOCUMENTS))]
        all_cues, labels, overlap = (
            torch.tensor(list(chain(*field)), device=self.ranks.device) for field in zip(*chosen)
        )
        scorer = self.model.by_cues
        optimizer = torch.optim.LBFGS(scorer.parameters(), max_iter=120, line_search_fn="strong_wolfe")
        bar = progress(desc="fitting the cues", total=optimizer.defaults["max_eval"], unit="pass", delay=1)

        def objective() -> Tensor:
            optimizer.zero_grad()
            penalty = (scorer.hidden.weight.square().sum() + scorer.out.weight.square().sum()) / len(labels)
            loss = sentence_metrics(scorer(all_cues), labels, overlap, len(labels))["loss"] + CUE_PENALTY * penalty
            loss.backward()
            bar.update()
            return loss

        with bar:
            optimizer.step(objective)
        optimizer.zero_grad()

    def rows(self, examples: Examples, index: int, rng: random.Random) -> list[Row]:
        ids, lengths, all_cues, labels, overlap = examples[index]
        later = self.settings.later_windows
        later = max(WHOLE_DOCUMENTS / len(examples), 0.1) if later is None else later
        windows = bertsum_windows(self.tokenizer, unflatten(ids, lengths), all_cues, self.settings.max_tokens)
        return [
            row | {"labels": labels[run], "overlap": overlap[run]}
            for run, row in windows
            if run.start == 0 or rng.random() < later
        ]

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        logits = self.model(batch["tokens"], batch["lengths"], batch["cues"], batch["first"], batch.mask())
        logits = logits.flatten(0, 1)[batch.real("labels")]
        return sentence_metrics(logits, batch.joined("labels"), batch.joined("overlap"), totals["labels"])

    def evaluate(self, documents: list[Document], final: bool) -> Evaluation:
        extractor = Extractor(self.checkpoint, self.ranks.device)
        scored = self.ranks.map(lambda share: extractor.score(share, self.settings.later_windows == 0), documents)
        if final and not self.settings.sentences:
            self.checkpoint.usage["sentences"] = best_count(extractor, scored, documents)
        count = self.checkpoint.usage["sentences"]
        results = [extractor.pick(each, count) for each in scored]
        board = Scoreboard(count)
        logits, truth = list[list[float]](), list[tuple[int, int]]()
        for document, each, result in zip(documents, scored, results):
            board.add(document, {"model": result.text})
            wanted, *given = words_of_each([document.summary or "", *each.sentences])
            logits += each.logits
            truth += list(zip(*targets(given, wanted, document)))[: len(each.logits)]
        labels, overlap = torch.tensor(truth).T
        metrics = sentence_metrics(torch.tensor(logits), labels, overlap, len(truth))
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


def targets(given: list[list[str]], wanted: list[str], document: Document) -> tuple[list[int], list[int]]:
    """For each sentence, 1 if the oracle picks it; and its overlap with the summary, in percent."""
    count = max(3, (document.summary or "").strip().count("\n"))  # the paper's three, or more for a long summary
    picks = greedy_picks(given, wanted, count)
    return [int(place in picks) for place in range(len(given))], [round(100 * x) for x in overlaps(given, wanted)]


def sentence_metrics(logits: Tensor, labels: Tensor, overlap: Tensor, total: int) -> dict[str, Tensor]:
    """Binary cross-entropy of logits (n, 1 or 2). The overlap's is less its floor, so that a perfect model scores 0."""
    loss = F.binary_cross_entropy_with_logits(logits[:, 0].float(), labels.float(), reduction="sum")
    if logits.shape[1] == 2:
        share = overlap / 100
        missed = F.binary_cross_entropy_with_logits(logits[:, 1].float(), share, reduction="sum")
        loss = loss + OVERLAP_WEIGHT * (missed - (entr(share) + entr(1 - share)).sum())
    return {"loss": loss / total, "accuracy %": 100 * ((logits[:, 0] > 0) == labels).sum() / total}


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
