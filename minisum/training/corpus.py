"""A run's documents: which are trained on, which held out and which skipped, and the cache of their examples."""

import hashlib
import json
import math
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from minisum.data.documents import Document, ReadOptions, input_path, read_documents
from minisum.data.examples import Examples, Prepare, write_examples
from minisum.data.windows import encode, pack
from minisum.messages import UserError, notice, progress
from minisum.text.language import language
from minisum.text.sentences import sentence_spans
from minisum.tokenizer import Tokenizer
from minisum.training.settings import DataSettings
from minisum.weights.files import read_json, write_json

HOLD_OUT_EVERY = 10  # with no --valid: every tenth document...
HOLD_OUT_WITHIN = 10_000  # ...of the first ten thousand
NAMED_SKIPS = 5
PASSAGE_CHARACTERS = 2000
DOCUMENTS_FOR_PIECES = 10_000  # by then new pieces are rare
CACHE_VERSION = 1  # raise it when any task's `prepare` gives other ids, so that no old cache is reused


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
            if any(path == "-" or Path(path).is_fifo() for path in paths)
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

    def cached(self, tokenizer: Tokenizer, *settings: object) -> Path:
        """Where to keep what follows from the documents, the tokenizer and these settings."""
        assert self.cache
        probe = tokenizer.encode("Ünïcode ＡＢ１ 東京都のガラス")  # tells casing and word splitting apart
        key = ascii([CACHE_VERSION, self.fingerprint, self.settings.mecab_dict, tokenizer.pieces, probe, *settings])
        self.cache.mkdir(parents=True, exist_ok=True)
        return self.cache / hashlib.sha256(key.encode()).hexdigest()[:24]

    def used_pieces(self, tokenizer: Tokenizer) -> set[int]:
        """The ids that the training texts and summaries hold."""
        path = self.cache and self.cached(tokenizer, "pieces")
        if path and path.exists():
            return set(read_json(path)["ids"])
        used = set[int]()
        for each in progress(islice(self.training(), DOCUMENTS_FOR_PIECES), desc="finding pieces", unit="doc"):
            used.update(encode(tokenizer, f"{each.text}\n{each.summary}"))
        if path:
            with suppress(FileNotFoundError):  # another run has just written the same file
                write_json(path, {"ids": sorted(used)})
        return used

    def examples(self, prepare: Prepare, folder: Path) -> Examples:
        """The training examples, prepared unless this folder of the cache holds them."""
        if not folder.exists():
            partial = Path(tempfile.mkdtemp(dir=folder.parent, prefix="partial-"))
            try:
                write_examples(partial, progress(self.training(), desc="preparing", unit="doc"), prepare)
                (partial / "skipped.json").write_text(json.dumps(self.skipped))
                if not folder.exists():  # another run may have been quicker
                    partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        if skipped := json.loads((folder / "skipped.json").read_text()):
            notice(skipped)
        return Examples.open(folder)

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
