"""What every tokenizer here has in common: a list of pieces, five special ones, and a memory of words already seen."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import reduce
from operator import iadd
from pathlib import Path
from typing import Any, ClassVar, TypeVar

Key = TypeVar("Key", str, int)
Value = TypeVar("Value")


class TokenizerError(ValueError):
    """A tokenizer's files or settings cannot be used. The message is one line, and names the cause and the cure."""


class Memo(dict[Key, Value]):
    """`memo[key]` is `compute(key)`, computed once. Text repeats itself, so this is most of a tokenizer's speed.

    Memory is bounded: a long key is not kept, and a full memo starts afresh.
    """

    MAX_ENTRIES = 200_000
    MAX_KEY_LENGTH = 40

    def __init__(self, compute: Callable[[Key], Value]) -> None:
        self.compute: Callable[[Key], Value] = compute

    def __missing__(self, key: Key) -> Value:
        value = self.compute(key)
        if isinstance(key, int) or len(key) <= self.MAX_KEY_LENGTH:
            if len(self) >= self.MAX_ENTRIES:
                self.clear()
            self[key] = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.compute,)  # a pickled memo is empty


def look_up(memo: Memo[str, tuple[int, ...]], keys: Iterable[str]) -> list[int]:
    """The ids of each key in turn. No line of Python runs for a key that the memo knows."""
    return reduce(iadd, map(memo.__getitem__, keys), [])


class Tokenizer(ABC):
    """Text to ids and back. An id is a position in `pieces`."""

    SPECIALS: ClassVar[tuple[str, str, str, str, str]]  # padding, unknown, start, end, mask

    def __init__(self, pieces: list[str]) -> None:
        self.pieces = pieces
        self._ids = dict(zip(pieces, range(len(pieces))))
        if missing := [name for name in self.SPECIALS if name not in self._ids]:
            raise TokenizerError(f"the vocabulary lacks {', '.join(missing)}; use the complete one of a BERT or BART")
        # Taken out of the table that text is looked up in, so that no text can spell them.
        special_ids = [self._ids.pop(name) for name in self.SPECIALS]
        self.pad_id, self.unk_id, self.start_id, self.end_id, self.mask_id = special_ids
        self.special_ids = frozenset(special_ids)

    def __len__(self) -> int:
        return len(self.pieces)

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The ids of `text`, with no start or end marker."""

    def encode_masked(self, text: str) -> list[int]:
        """As `encode`, but a typed `[MASK]` or `<mask>` becomes `mask_id`, and takes the white space before it."""
        *before_masks, rest = re.split(r"\[MASK\]|<mask>", text)
        return [id for part in before_masks for id in (*self.encode(part.rstrip()), self.mask_id)] + self.encode(rest)

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, without the special ones or any that has no piece (a model may have spare rows)."""
        return self._join([self.pieces[id] for id in ids if 0 <= id < len(self) and id not in self.special_ids])

    @abstractmethod
    def starts_word(self, id: int) -> bool:
        """Whether this piece begins a word. Special pieces do."""

    def save(self, folder: Path) -> None:
        """Write the files that `read_tokenizer` and transformers both open."""
        folder.mkdir(parents=True, exist_ok=True)
        files = self._files() | {"tokenizer_config.json": json.dumps(self._settings(), indent=2)}
        for name, text in files.items():
            (folder / name).write_text(text + "\n", encoding="utf-8", newline="\n")

    @abstractmethod
    def _join(self, pieces: list[str]) -> str:
        """The text that these pieces spell."""

    @abstractmethod
    def _files(self) -> dict[str, str]:
        """The vocabulary's files, as name and content."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The content of tokenizer_config.json."""
