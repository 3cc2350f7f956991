"""What the tasks that write summaries share: teacher forcing, the settings of their search, and their validation."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low
from typing import Any, ClassVar

from minisum.data.batches import Row
from minisum.data.documents import Document
from minisum.data.examples import Example, Examples
from minisum.data.ids import encode, flatten, unflatten
from minisum.data.summaries import encode_summary, source_parts, source_row, target_row
from minisum.inference.abstractive import Generator
from minisum.inference.predictor import Options
from minisum.inference.scoring import Scoreboard
from minisum.text.sentences import split_sentences
from minisum.tokenizer import MecabWords, Tokenizer
from minisum.training.corpus import Corpus
from minisum.training.history import SHOWN_DOCUMENTS, Evaluation
from minisum.training.settings import Settings, between
from minisum.training.tasks.task import Task
from minisum.weights.checkpoint import Checkpoint


@dataclass(kw_only=True)
class AbstractiveSettings(Settings):
    max_summary_tokens: int = between(4, 1023, default=128)
    label_smoothing: float = between(0, 0.9, default=0.1)
    quick_valid: int = between(1, default=32)
    # The search that the checkpoint will use. By default a summary is no shorter than the shortest reference seen.
    beams: int = between(1, 64, default=4)
    length_penalty: float = between(-10, 10, default=1.0)
    early_stopping: bool = False  # if true, K poor hypotheses that end early can shut out the best one
    min_length: int | None = None
    max_length: int | None = between(4, 1024, default=None)
    no_repeat_ngram: int | None = None


def by_character(tokenizer: Tokenizer, corpus: Corpus) -> bool:
    """Whether most pieces are single characters, as when multilingual BERT reads Japanese or Chinese."""
    return corpus.language in ("ja", "zh") and not isinstance(getattr(tokenizer, "splitter", None), MecabWords)


def with_search(checkpoint: Checkpoint, settings: AbstractiveSettings, corpus: Corpus, **given: int) -> Checkpoint:
    """Store the search's settings, and the number of sentences that the baselines should take."""
    tokenizer, summaries = checkpoint.tokenizer, [document.summary or "" for document in corpus.first]
    shortest = min(len(encode_summary(tokenizer, summary)) for summary in summaries)
    max_length = settings.max_length or settings.max_summary_tokens + 1
    usual_ngram = 5 if by_character(tokenizer, corpus) else 3  # three characters are often less than a word
    checkpoint.usage["sentences"] = median_low(
        max(len(split_sentences(summary)), len(summary.strip().splitlines())) for summary in summaries
    )
    checkpoint.generation = given | {
        "eos_token_id": tokenizer.end_id,
        "forced_eos_token_id": tokenizer.end_id,
        "num_beams": settings.beams,
        "length_penalty": settings.length_penalty,
        "early_stopping": settings.early_stopping,
        "min_length": min(shortest, max_length // 2) if settings.min_length is None else settings.min_length,
        "max_length": max_length,
        "no_repeat_ngram_size": usual_ngram if settings.no_repeat_ngram is None else settings.no_repeat_ngram,
    }
    return checkpoint


class AbstractiveTask(Task):
    mark_sentences: ClassVar[bool] = False
    validation_cost = 3.0

    def prepare(self, document: Document) -> Example:
        parts = [encode(self.tokenizer, part) for part in source_parts(document.text, self.mark_sentences)]
        return *flatten(parts), encode_summary(self.tokenizer, document.summary or "")

    def rows(self, examples: Examples, index: int, rng: random.Random) -> list[Row]:
        ids, lengths, summary = examples[index]
        source = source_row(self.tokenizer, unflatten(ids, lengths), self.settings.max_tokens)
        return [source | target_row(self.checkpoint.generation, summary, self.settings.max_summary_tokens)]

    def evaluate(self, documents: list[Document], final: bool) -> Evaluation:
        rows = self.fixed_rows(documents)
        metrics = self.measure(rows)
        generator = Generator(self.checkpoint, self.ranks.device, replay=False)
        results = self.ranks.map(lambda share: generator.predict(share, Options(truncate=not final)), documents)
        board = Scoreboard(self.checkpoint.usage["sentences"])
        for document, result in zip(documents, results):
            board.add(document, {"model": result.text})
        distinct = len({result.text for result in results})
        metrics["distinct %"] = 100 * distinct / len(results)
        collapsed = 2 * distinct <= len({document.summary for document in documents})
        shown = [result.shown(document) for document, result in zip(documents[:SHOWN_DOCUMENTS], results)]
        warnings = [self.explain_collapse(rows, metrics, distinct)] if collapsed else []
        evaluation = Evaluation.of_summaries(metrics, board, shown, warnings)
        evaluation.samples = [result.text for result in results[:2]]
        return evaluation

    def explain_collapse(self, rows: list[Row], metrics: dict[str, float], distinct: int) -> str:
        """A model that reads its source predicts a summary worse from another document."""
        targets: list[Any] = [{name: row[name] for name in ("inputs", "labels")} for row in rows]
        swapped = self.measure([row | target for row, target in zip(rows[1:] + rows[:1], targets)])["loss"]
        cause = (
            "it ignores the source: lower --lr, raise --batch-size, or train for longer"
            if swapped < 1.02 * metrics["loss"]
            else "it does read the source, but too weakly to change its likeliest words: train for longer"
        )
        return (
            f"the model has collapsed, writing {distinct} distinct summaries for {len(rows)} documents. "
            f"Its loss is {metrics['loss']:.2f}, and {swapped:.2f} with the sources swapped, so {cause}."
        )

    def preview(self, examples: Examples, index: int) -> Iterable[str]:
        (row,) = self.rows(examples, index, random.Random(0))
        for title, field in (("encoder input", "tokens"), ("decoder input", "inputs"), ("labels", "labels")):
            yield f"{title:14} {self.spell(row[field])}"

    def describe(self, examples: Examples) -> Iterable[str]:
        settings, (ids, parts, summaries) = self.settings, examples.lengths.T
        markers = len(target_row(self.checkpoint.generation, [], settings.max_summary_tokens)["labels"])
        sources = int((ids + 2 * parts > settings.max_tokens).sum())
        targets = int((summaries + markers > settings.max_summary_tokens).sum())
        yield (
            f"Cut {sources:,} sources to {settings.max_tokens} tokens (--max-tokens raises that) "
            f"and {targets:,} summaries to {settings.max_summary_tokens} (--max-summary-tokens)."
        )
