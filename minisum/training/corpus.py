"""A run's documents: which are trained on, which held out and which skipped."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from minisum.data.documents import Document, ReadOptions, input_path, read_documents
from minisum.data.formats import is_pipe
from minisum.data.ids import pack
from minisum.messages import UserError, notice
from minisum.text.language import language
from minisum.text.sentences import sentence_spans
from minisum.training.settings import DataSettings

HOLD_OUT_EVERY = 10  # with no --valid: every tenth document...
HOLD_OUT_WITHIN = 10_000  # ...of the first ten thousand
NAMED_SKIPS = 5
PASSAGE_CHARACTERS = 2000


def passages(document: Document) -> Iterator[Document]:
    """Raw text in runs of whole sentences, so that one long file trains as well as many short ones."""
    starts = [0, *(start for start, _ in sentence_spans(document.text)[1:]), len(document.text)]
    lengths = [end - start for start, end in pairwise(starts)]
    even = math.ceil(len(document.text) / math.ceil(len(document.text) / PASSAGE_CHARACTERS))
    for run in pack(lengths, even + even // 8):  # with some slack, or the last would be a stub
        yield replace(
            document,
            text=document.text[starts[run.start] : starts[run.stop]],
            summary=document.summary if run.start == 0 else None,
        )


def refuse_mixed_splits(folder: Path) -> None:
    """A folder stands for all its files, so that of a published dataset would put the test set into training."""
    train, valid, test = (
        [path for path in sorted(folder.glob("*")) if re.fullmatch(rf"({names})(\..*|-\d+-of-.*)?", path.name.lower())]
        for names in ("train|training", "valid|validation|val|dev", "test")
    )
    if train and (held_out := valid or test):
        raise UserError(
            f"{folder} holds {held_out[0].name}, which must not be trained on; "
            f"name the parts: --data {' '.join(map(str, train))} --valid {held_out[0]}"
        )


class Corpus:
    def __init__(self, settings: DataSettings, needs: str | None, cache: Path | None = None) -> None:
        """`needs` is the attribute that a document must have beside its text: "summary", "label" or None."""
        self.settings, self.needs, self.cache = settings, needs, cache
        self.flags = {name: getattr(settings, name) for name in ("text_field", "summary_field", "encoding", "limit")}
        self.options = ReadOptions(**self.flags, raw=needs is None)
        for folder in filter(Path.is_dir, map(input_path, settings.data)):
            refuse_mixed_splits(folder)
        self.skipped = ""  # what the last whole pass over the documents left out
        # A pipe can be read only once, so its documents are kept.
        self.piped = {
            tuple(paths): list(read_documents(paths, self.options))
            for paths in (settings.data, settings.valid)
            if any(is_pipe(Path(path)) for path in paths)
        }

    def training(self) -> Iterator[Document]:
        count = 0
        for index, document in enumerate(self._usable(self.settings.data)):
            if self.settings.valid or not self._held_out(index):
                count += 1
                yield document
        if not count:
            raise UserError("one document is too few to train and validate on; give more, or name others in --valid")

    def everything(self) -> Iterator[Document]:
        """All of --data, with what is held out."""
        return self._usable(self.settings.data)

    def validation(self) -> list[Document]:
        if not self.settings.valid:
            first = islice(self._usable(self.settings.data), HOLD_OUT_WITHIN)
            return [document for index, document in enumerate(first) if self._held_out(index)]
        documents = list(self._usable(self.settings.valid))
        if self.skipped:
            notice(self.skipped)
        return documents

    @cached_property
    def first(self) -> list[Document]:
        """Enough documents to tell what the corpus is like."""
        return list(islice(self.everything(), 200))

    @cached_property
    def language(self) -> str:
        return Counter(language(document.text) for document in self.first).most_common(1)[0][0]

    @cached_property
    def fingerprint(self) -> str:
        """Changes if the documents do, wherever they are kept."""
        digest = hashlib.sha256(json.dumps(self.flags).encode())
        for paths in (self.settings.data, self.settings.valid):
            digest.update(b"next")
            if tuple(paths) not in self.piped and all(Path(path).is_file() for path in paths):
                for path in paths:  # hashing bytes is far quicker than parsing them
                    with open(path, "rb") as file:
                        digest.update(hashlib.file_digest(file, "sha256").digest())
            else:
                for each in self._read(paths):
                    digest.update(json.dumps([each.text, each.text_b, each.summary, each.label]).encode())
        return digest.hexdigest()

    @staticmethod
    def _held_out(index: int) -> bool:
        return index < HOLD_OUT_WITHIN and index % HOLD_OUT_EVERY == 0

    def _read(self, paths: Sequence[str]) -> Iterable[Document]:
        return self.piped[tuple(paths)] if tuple(paths) in self.piped else read_documents(paths, self.options)

    def _usable(self, paths: Sequence[str]) -> Iterator[Document]:
        kept, skipped, named = 0, 0, list[str]()
        for document in self._read(paths):
            if fault := self._fault(document):
                skipped += 1
                named += [fault] * (skipped <= NAMED_SKIPS)
            else:
                kept += 1
                yield from [document] if self.needs else passages(document)
        where = f"{skipped:,} of the {kept + skipped:,} records in {', '.join(paths)}"
        if skipped > kept:
            cure = {"summary": "; name the summaries' column with --summary-field", "label": "; add a `label` column"}
            lacking = named[0].endswith(f"has no {self.needs}")
            raise UserError(f"cannot train on {where}: {named[0]}{cure[self.needs or ''] if lacking else ''}")
        if not kept:
            raise UserError(f"there are no documents in {', '.join(paths)}")
        more = "; ..." if skipped > NAMED_SKIPS else ""
        self.skipped = f"Skipped {where}: {'; '.join(named)}{more}" if skipped else ""

    def _fault(self, document: Document) -> str | None:
        if document.error:
            return document.error
        for name in filter(None, ("text", self.needs)):
            if not any(map(str.isalnum, getattr(document, name) or "")) and not (name == "label" and document.label):
                return f"record {document.id} has no {name}"
        return None
