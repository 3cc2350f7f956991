"""`bart-pretrain`: learn to write a text back from a damaged copy (Lewis et al. 2020, section 2.2)."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

from torch import Tensor

from minisum.data.batches import Batch, Row
from minisum.data.documents import Document
from minisum.data.examples import Example, Examples
from minisum.data.ids import encode, flatten, pack, unflatten
from minisum.data.noise import NOISES, add_noise
from minisum.data.summaries import source_row, target_row
from minisum.messages import UserError
from minisum.text.language import language
from minisum.text.sentences import one_line, split_sentences
from minisum.training.corpus import Corpus
from minisum.training.history import Evaluation
from minisum.training.settings import Settings, between
from minisum.training.tasks.bart import bart_loss
from minisum.training.tasks.starting import start_bart
from minisum.training.tasks.task import Task
from minisum.weights.checkpoint import Checkpoint


@dataclass(kw_only=True)
class BartPretrainSettings(Settings):
    RATES: ClassVar[tuple[float, float]] = 5e-5, 5e-5
    PAPER: ClassVar[dict[str, Any]] = {
        "size": "large",
        "max_tokens": 512,
        "attention_dropout": 0.1,
        "steps": 500_000,
        "batch_size": 8000,
    }

    init: str | None = "none"
    max_tokens: int | None = between(8, default=128)
    noise: Sequence[str] = ("infill", "shuffle")
    noise_share: float = between(0, 0.9, default=0.3)
    batch_size: int = between(1, default=8)
    enough_documents: int = 20_000

    def __post_init__(self) -> None:
        if not set(self.noises()) <= set(NOISES):
            raise UserError(f"--noise takes any of {','.join(NOISES)}, not {','.join(self.noise)!r}")

    def noises(self) -> list[str]:
        return [name.strip() for name in ",".join(self.noise).split(",")]


class BartPretrainTask(Task):
    settings_class, needs = BartPretrainSettings, None
    try_it = '--text "The council <mask> on Monday."'

    @classmethod
    def start(cls, settings: BartPretrainSettings, corpus: Corpus) -> Checkpoint:
        start = start_bart(settings, corpus)
        if start.tokenizer.mask_id >= start.model.config.vocab_size:
            raise UserError(f"{settings.init} has no embedding for <mask>; use --init facebook/bart-base")
        return start

    def pretrained_parameters(self) -> Iterable[Tensor]:
        return self.model.parameters()

    def prepare(self, document: Document) -> Example:
        space = "" if language(document.text) in ("ja", "zh") else " "  # BPE keeps it, as part of the next word
        sentences = [one_line(sentence) for sentence in split_sentences(document.text)]
        return flatten([encode(self.tokenizer, space * (place > 0) + each) for place, each in enumerate(sentences)])

    def windows(self, example: Example) -> list[list[list[int]]]:
        """Runs of whole sentences that fit the model."""
        room = self.settings.max_tokens - 2
        sentences = [ids[:room] for ids in unflatten(*example)]
        return [sentences[run] for run in pack([len(ids) for ids in sentences], room)]

    def rows(self, examples: Examples, index: int, rng: random.Random) -> list[Row]:
        settings, rows = self.settings, []
        for window in self.windows(examples[index]):
            noised = add_noise(window, settings.noises(), self.tokenizer.mask_id, settings.noise_share, rng)
            target = target_row(self.checkpoint.generation, list(chain(*window)), settings.max_tokens)
            rows.append(source_row(self.tokenizer, [noised], settings.max_tokens) | target)
        return rows

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        return bart_loss(self.model, batch, totals["labels"], smoothing=0.0)

    def evaluate(self, documents: list[Document], final: bool) -> Evaluation:
        metrics = self.measure(self.fixed_rows(documents))
        return Evaluation(metrics, {"model": metrics | {"perplexity": math.exp(min(metrics["loss"], 30))}})

    def preview(self, examples: Examples, index: int) -> Iterable[str]:
        window, settings = self.windows(examples[index])[0], self.settings
        for noises in ([], *([name] for name in NOISES), settings.noises()):
            ids = add_noise(window, noises, self.tokenizer.mask_id, settings.noise_share, random.Random(settings.seed))
            yield f"{'+'.join(noises) or 'text':15} {self.spell(ids)}"
