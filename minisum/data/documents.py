"""From the paths that a user names to a stream of documents. A bad record is marked, and costs no other."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from minisum.data.formats import STDIN, codec, format_of, read_records
from minisum.data.records import (
    MAX_DOCUMENT_BYTES,
    SUMMARY_NAMES,
    TEXT_NAMES,
    TOO_LARGE,
    Record,
    find_columns,
    no_text_column,
    plain_name,
)
from minisum.messages import UserError, notice, printable

SAMPLES = {f"sample:{language}": Path(__file__).parent / "sample" / f"{language}.jsonl" for language in ("en", "ja")}
HOPELESS = 1000  # a file that opens with this many bad records is refused
_SURROGATE = re.compile("[\ud800-\udfff]")  # half of an emoji, which JSON can spell and UTF-8 cannot


@dataclass
class Document:
    id: str
    text: str
    summary: str | None = None
    label: str | None = None
    text_b: str | None = None
    error: str | None = None
    row: Record | None = field(default=None, compare=False, repr=False)  # the input's own columns, for CSV output


@dataclass(frozen=True)
class ReadOptions:
    text_field: Sequence[str] = ()
    summary_field: Sequence[str] = ()
    encoding: str | None = None
    limit: int | None = None
    raw: bool = False  # a text file is not one document but running text, and so has no limit of size


def read_documents(paths: Sequence[str | Path], options: ReadOptions = ReadOptions()) -> Iterator[Document]:
    """The paths are checked at once, and the files are read as the documents are asked for."""
    codec(options.encoding)
    if options.limit is not None and options.limit < 1:
        raise UserError(f"--limit is {options.limit}: give 1 or more")
    readers = []
    for path in map(input_path, paths):
        if path != STDIN and path.is_dir():
            readers.append(_read_folder(path, options))
        else:
            format = _format(path, bool(options.text_field))
            readers.append(_read_file(path, format, options, alone=len(paths) == 1))
    return islice(chain.from_iterable(readers), options.limit)


def input_path(name: str | Path) -> Path:
    """The file or folder that an input's name stands for."""
    path = SAMPLES.get(str(name)) or Path(os.path.expanduser(name))
    if path == STDIN or (str(name) and os.path.exists(path)):
        return path
    if str(name).startswith("sample:"):
        raise UserError(f"there is no {name}: the samples are {' and '.join(SAMPLES)}")
    if str(name).startswith(("http://", "https://")):
        raise UserError(f"{name} is a web address: save its text to a file, and name the file")
    raise UserError(f"there is no file or folder {str(name)[:200]!r}: check the path")


def _name(path: Path) -> str:
    return "standard input" if path == STDIN else printable(str(path))


def _format(path: Path, has_columns: bool) -> str:
    try:
        return format_of(path, has_columns)
    except UserError as error:
        raise UserError(f"{_name(path)}: {error}") from None


def _read_folder(folder: Path, options: ReadOptions) -> Iterator[Document]:
    files = list(_walk(folder))
    if not files:
        raise UserError(f"the folder {_name(folder)} holds no files: name one that does")
    for path in files:
        try:
            yield from _read_file(path, _format(path, has_columns=False), options, alone=False)
        except UserError as error:
            yield Document(_name(path), "", error=str(error))


def _walk(folder: Path) -> Iterator[Path]:
    """Files in order of name, without hidden ones and what Office and Windows leave beside a user's own."""
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        yield folder  # reading it will say what is wrong
        return
    for path in paths:
        if path.name.startswith((".", "~$")) or path.name in ("Thumbs.db", "desktop.ini", "__MACOSX"):
            continue
        if os.path.isdir(path):
            if not path.is_symlink():  # a link could lead in a circle
                yield from _walk(path)
        elif os.path.isfile(path) or not os.path.exists(path):  # a broken link is reported, and a pipe is no file
            yield path


def _read_file(path: Path, format: str, options: ReadOptions, alone: bool) -> Iterator[Document]:
    """Bad records at the start are held back: if no good one follows, the fault is the file's, and is said once."""
    format = "raw" if format == "text" and options.raw else format
    if path in SAMPLES.values() or format in ("text", "raw", "story"):  # our own columns; and a sample's encoding too
        options = ReadOptions(encoding=None if path in SAMPLES.values() else options.encoding)
    name, fields = _name(path), (tuple(options.text_field), tuple(options.summary_field))
    held: list[Document] = []
    sound = False
    try:
        for number, record in enumerate(read_records(path, format, options.encoding, options.text_field), 1):
            id = name if not record.place else str(number) if alone else f"{name}:{number}"
            held.append(_document(record, id, f"{name}, {record.place}" if record.place else name, *fields))
            if not sound and held[-1].error is None:
                sound = True
                _question_source(name, record, *fields)
            if sound:
                yield from held
                held.clear()
            elif len(held) == HOPELESS:
                break
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    if not sound:
        raise UserError(held[0].error if held else f"{name} holds no records: name a file that does")


def _question_source(name: str, record: Record, text_field: tuple[str, ...], summary_field: tuple[str, ...]) -> None:
    """`source` is the text in research corpora, but the publisher or the channel in most spreadsheets."""
    text = _main_columns(record.columns, text_field, summary_field)[0][0]
    if not text_field and plain_name(record.columns[text]) == "source":
        lengths = [len(str(cell)) for cell in record.cells]
        if lengths[text] < max(lengths):
            notice(f"{name}: the text is read from {record.columns[text]!r}. For another column, use --text-field.")


def _document(
    record: Record, id: str, where: str, text_field: tuple[str, ...], summary_field: tuple[str, ...]
) -> Document:
    def value(positions: list[int], separator: str = "\n") -> str | None:
        text = _join([record.cells[i] for i in positions], separator)
        return text if text.strip() else None

    document = Document(id, "", row=record)
    try:
        document.id = (value(_usual_column(record.columns, "id")) or id).strip()
        if record.error:
            raise UserError(record.error)
        text_columns, summary_columns = _main_columns(record.columns, text_field, summary_field)
        # A single line break may be a wrapped line, so only a blank line is sure to keep two sentences apart.
        text = _join([record.cells[i] for i in text_columns], "\n\n")
        summary, text_b = value(summary_columns), value(_usual_column(record.columns, "text_b"), "\n\n")
        if any(len(part.encode()) > MAX_DOCUMENT_BYTES for part in (text, summary, text_b) if part):
            raise UserError(TOO_LARGE)
        label = value(_usual_column(record.columns, "label"))
        label = label and re.sub(r"^(-?\d+)\.0$", r"\1", label.strip())  # pandas writes 1.0 in a column with gaps
        return Document(document.id, text, summary, label, text_b, row=record)
    except UserError as error:
        document.error = f"{where}: {error}"
        return document


@lru_cache(maxsize=64)
def _usual_column(columns: tuple[str, ...], name: str) -> list[int]:
    return find_columns(columns, (), [name])


@lru_cache(maxsize=64)
def _main_columns(
    columns: tuple[str, ...], text_field: tuple[str, ...], summary_field: tuple[str, ...]
) -> tuple[list[int], list[int]]:
    text = find_columns(columns, text_field, TEXT_NAMES, "--text-field")
    if not text:
        raise no_text_column(columns)
    summary = find_columns(columns, summary_field, SUMMARY_NAMES, "--summary-field")
    return text, [i for i in summary if summary_field or i not in text]  # as with --text-field abstract


def _join(cells: Sequence[object], separator: str) -> str:
    """Cells as one text. A cell is a string, a number, nothing, or a list of those."""
    parts = [part for cell in cells for part in (cell if isinstance(cell, list) else [cell])]
    if any(isinstance(part, dict | list | bytes) for part in parts):
        raise UserError("a value is neither text nor a list of sentences: flatten it, or name another column")
    texts = [str(part) for part in parts if part is not None and part == part]  # pandas writes NaN for a missing value
    text = separator.join(texts if len(texts) == 1 else filter(str.strip, texts))
    return _SURROGATE.sub("\ufffd", text).removeprefix("\ufeff")
