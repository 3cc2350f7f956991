"""From a file to its records: which format it is in, and how it is opened. JSON and CSV have readers of their own."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from minisum.data.json_records import read_json_records
from minisum.data.records import (
    BAD_BYTE,
    MAX_DOCUMENT_BYTES,
    TOO_LARGE,
    UNDECODABLE,
    Record,
    bounded_lines,
)
from minisum.data.tables import read_table
from minisum.messages import UserError

STDIN = Path("-")
RAW_PART = MAX_DOCUMENT_BYTES // 8  # characters: two of these fit a document, at four bytes each
FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "table",
    ".tsv": "table",
    ".parquet": "parquet",
    ".story": "story",
}
REFUSED = {
    ".pdf": "a PDF: convert it to text first, as with pdftotext",
    ".doc .docx .odt .rtf .pages": "a Word or similar document: save it as plain text, or convert it with pandoc",
    ".xls .xlsx .xlsm .xlsb .ods .numbers": "an Excel or similar workbook: save the sheet as CSV UTF-8",
    ".html .htm .mhtml": "a web page: save its article as plain text, or convert it with pandoc -t plain",
    ".ppt .pptx": "a presentation: export its text first",
    ".zip .tar .tgz .bz2 .xz .zst .7z .rar": "an archive: unpack it first (only .gz is read as it is)",
    ".png .jpg .jpeg .gif .webp .mp3 .mp4 .wav": "an image or a recording: only text can be read",
}
_SIGNATURES = {b"%PDF-": ".pdf", b"PK\x03\x04": ".zip", b"\xd0\xcf\x11\xe0": ".doc", b"{\\rtf": ".rtf"}
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


def format_of(path: Path, has_columns: bool) -> str:
    """The suffix decides. A pipe has none, so its first bytes do, and a column's name makes a table of plain text."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    _refuse(suffix)
    if suffix in FORMATS:
        return FORMATS[suffix]
    if is_pipe(path) and _JSON_START.match(_pipe(path).peek()):
        return "jsonl"
    return "table" if has_columns else "text"


def read_records(path: Path, format: str, encoding: str | None, text_field: Sequence[str]) -> Iterator[Record]:
    """A fault of the whole file is a UserError that leaves the naming of the file to the caller."""
    try:
        with ExitStack() as stack:
            stream: Any = _pipe(path) if is_pipe(path) else stack.enter_context(path.open("rb"))
            if stream.peek().startswith(b"\x1f\x8b"):
                if format in ("text", "raw") and is_pipe(path):
                    raise UserError("gzipped: pipe it through gunzip, or name the file")
                stream = stack.enter_context(gzip.open(stream))
            for signature, suffix in _SIGNATURES.items():
                if stream.peek(8).startswith(signature):
                    _refuse(suffix)
            if format == "parquet":
                yield from _read_parquet(stream)
                return
            file = io.TextIOWrapper(stream, codec(encoding), errors="surrogateescape", newline="")
            stack.callback(file.detach)  # standard input stays open
            if format == "table":
                yield from read_table(bounded_lines(file), text_field)
            elif format in ("json", "jsonl"):
                yield from read_json_records(file, format, text_field)
            elif format == "raw":
                yield from _read_raw(file)
            else:
                yield _read_text(file, format)
    except UnicodeError:
        raise UserError(UNDECODABLE) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError("the gzip data is cut short or damaged: copy or download the file again") from None
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror or error}): check the file and its permissions") from None


def codec(encoding: str | None) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")  # refuses codecs that are not for text, too
    except (LookupError, ValueError):
        raise UserError(f"--encoding {encoding} is unknown: try utf-8, cp932, cp1252 or utf-16") from None
    name = codecs.lookup(encoding or "utf-8").name
    return "utf-8-sig" if name == "utf-8" else name


def _refuse(suffix: str) -> None:
    for suffixes, message in REFUSED.items():
        if suffix in suffixes.split():
            raise UserError(message)


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once. On macOS that holds for /dev/stdin even where a file stands behind it."""
    return path == STDIN or path.is_fifo() or path.parent in (Path("/dev"), Path("/dev/fd"))


def _pipe(path: Path) -> Any:
    if path == STDIN and sys.stdin is None:
        raise UserError("closed: pipe some text in, or name a file")
    return _buffered(sys.stdin.buffer if path == STDIN else path)


@cache
def _buffered(source: Any) -> Any:
    """One reader for each pipe, since the bytes that were peeked at cannot be read from it again."""
    if isinstance(source, Path):
        return source.open("rb")
    return source if hasattr(source, "peek") else io.BufferedReader(source)


def _decoded(text: str) -> str:
    if BAD_BYTE.search(text) or text.count("\0") > max(len(text) // 4, 1):  # UTF-16 spells `a` as 61 00
        raise UserError(UNDECODABLE)
    return text


def _read_raw(file: TextIO) -> Iterator[Record]:
    """Text to pretrain on, which may be of any size: in parts that end with a line."""
    while text := file.read(RAW_PART) + file.readline(RAW_PART):
        yield Record.of("", {"text": _decoded(text)})


def _read_text(file: TextIO, format: str) -> Record:
    text = _decoded(file.read(MAX_DOCUMENT_BYTES + 1))
    if len(text) > MAX_DOCUMENT_BYTES:
        raise UserError(TOO_LARGE)
    if format == "text":
        return Record.of("", {"text": text})
    article, *highlights = (part.strip() for part in re.split(r"(?<![^\r\n])@highlight\b", text))
    return Record.of("", {"text": article, "summary": "\n".join(" ".join(part.split()) for part in highlights)})


def _read_parquet(stream: Any) -> Iterator[Record]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UserError("Parquet needs pyarrow: pip install pyarrow") from None
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        names, batches = file.schema_arrow.names, file.iter_batches(batch_size=256)
        rows = (row for batch in batches for row in zip(*map(_parquet_cells, batch.schema, batch.columns)))
        for number, cells in enumerate(rows, 1):
            yield Record.of(f"row {number}", dict(zip(names, cells)))
    except (pyarrow.ArrowException, OSError, UnicodeError):
        raise UserError("not Parquet, or cut short or damaged: copy or download the file again") from None


def _parquet_cells(field: Any, column: Any) -> list[object]:
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):  # a time that Python cannot hold, such as pandas' nanoseconds, stays text
        if field.type.num_fields:
            raise UserError(f"the column {field.name!r} has values inside it that cannot be read: drop it") from None
        return column.cast("string").to_pylist()
