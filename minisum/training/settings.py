"""A run's settings. Each is a flag of train.py or a key of `--set`; a task subclasses this to add or change some."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, get_args

from minisum.messages import UserError, flag


def one_of(default: str, *others: str) -> Any:
    return field(default=default, metadata={"choices": (default, *others)})


def between(low: float, high: float = math.inf, *, default: float | None) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(kw_only=True)
class DataSettings:
    PAPER: ClassVar[dict[str, Any]] = {}  # what `--recipe paper` changes

    task: str
    recipe: str = one_of("default", "paper")
    data: Sequence[str] = ("sample:en",)
    valid: Sequence[str] = ()
    text_field: Sequence[str] = ()
    summary_field: Sequence[str] = ()
    encoding: str | None = None
    limit: int | None = between(1, default=None)
    mecab_dict: str | None = None
    vocab_size: int = between(100, default=16000)  # of a vocabulary that is learned from the data
    seed: int = 0
    device: str | None = None

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """From keywords, which may still be strings as typed."""
        given = cls.convert(given)
        recipe = cls(task=given["task"], **(cls.PAPER if given.get("recipe") == "paper" else {}))
        return replace(recipe, **recipe.implied(given) | given)

    def implied(self, given: dict[str, Any]) -> dict[str, Any]:
        """The settings that change along with the given ones, unless they are given too."""
        return {}

    @classmethod
    def convert(cls, given: dict[str, Any]) -> dict[str, Any]:
        known = {each.name: each for each in fields(cls)}
        values = {}
        for name, value in given.items():
            if name not in known:
                raise UserError(f"{flag(name)} does not apply to {given['task']}, which has: {', '.join(known)}")
            values[name] = value = _convert(name, value, known[name].type)
            low, high = known[name].metadata.get("range", (0, 2**63))
            if isinstance(value, int | float) and not low <= value <= high:
                bounds = f"from {low} to {high}" if high < 2**63 else f"{low} or more"
                raise UserError(f"{flag(name)} must be {bounds}, not {value}")
            if value not in (choices := known[name].metadata.get("choices", [value])):
                raise UserError(f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}")
        return values


@dataclass(kw_only=True)
class Settings(DataSettings):
    RATES: ClassVar[tuple[float, float]] = 1e-4, 3e-4  # the usual `lr` and `new_lr`, from pretrained weights

    # The model. None is decided by the data and the checkpoint, and written back here once it is known.
    init: str | None = None
    size: str = one_of("small", "tiny", "base", "large")  # of random weights
    layers: int | None = between(1, default=None)
    max_tokens: int | None = between(8, default=None)
    frozen_share: float | None = between(0, 1, default=None)  # of a pretrained encoder's layers, from the bottom
    dropout: float = between(0, 0.9, default=0.1)
    attention_dropout: float = between(0, 0.9, default=0.0)  # the papers' 0.1 takes a CPU off the fused kernel

    # How long. By default, passes until `enough_documents` are seen, but no more than `max_epochs`.
    steps: int | None = between(1, default=None)
    epochs: float | None = between(1e-6, default=None)
    enough_documents: int | None = 4000
    max_epochs: int = between(1, default=4)
    batch_size: int = between(1, default=16)  # documents in an update
    micro_batch_tokens: int | None = between(1, default=None)  # in one forward pass; the update does not depend on it

    # AdamW, with one rate for what was pretrained and one for what is new. A warm-up under 1 is a share of the run.
    lr: float | None = between(1e-12, default=None)
    new_lr: float | None = between(1e-12, default=None)
    warmup: float = 0.1
    new_warmup: float = 0.1
    decay: str = one_of("linear", "inverse-sqrt")
    weight_decay: float = 0.01
    adam_eps: float = 1e-8
    clip: float = 1.0  # the gradient's largest norm; 0 for no limit

    validations: int = between(1, default=3)
    quick_valid: int = between(1, default=100)  # the documents of each validation but the last, which takes all
    save_minutes: float = 5.0
    precision: str | None = None
    compile: bool | None = None  # on CUDA; by default, if the run is long enough to repay it

    def implied(self, given: dict[str, Any]) -> dict[str, Any]:
        changes: dict[str, Any] = {"steps": None} if given.get("epochs") else {}
        if given.get("lr") and self.lr and self.new_lr:
            changes["new_lr"] = self.new_lr * given["lr"] / self.lr
        return changes

    def settle_rates(self, width: int, pretrained: bool) -> None:
        """Random weights take one high rate, the lower the wider they are. Small batches are noisy, and take less."""
        usual, usual_new = self.RATES if pretrained else (min(0.256 / width, 1e-3),) * 2
        self.lr = self.lr or usual * math.sqrt(min(self.batch_size / 8, 1))
        narrowing = min(384 / width, 1) if pretrained else 1  # a wider layer sums more updated weights
        self.new_lr = self.new_lr or self.lr * (usual_new / usual) * narrowing

    def total_steps(self, documents: int) -> int:
        epochs = self.epochs or min(max(round((self.enough_documents or 0) / documents), 1), self.max_epochs)
        return self.steps or math.ceil(epochs * math.ceil(documents / self.batch_size))


def _convert(name: str, value: Any, kind: Any) -> Any:
    if isinstance(kind, UnionType):
        if value is None:
            return None
        kind = next(each for each in get_args(kind) if each is not NoneType)
    try:
        if kind == Sequence[str]:
            return [str(each) for each in ([value] if isinstance(value, str | Path) else value)]
        if kind is bool:
            return {"true": True, "1": True, "false": False, "0": False}[str(value).lower()]
        return kind(str(value))
    except (ValueError, KeyError, TypeError):
        wanted = {int: "a whole number", float: "a number", bool: "true or false"}.get(kind, "a name, or a list")
        raise UserError(f"{flag(name)} must be {wanted}, not {value!r}") from None
