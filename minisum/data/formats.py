"""From a file to its records: which format it is in, and a reader for each (CSV's is in tables.py)."""

import codecs
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from minisum.data.records import (
    BAD_BYTE,
    MAX_DOCUMENT_BYTES,
    MAX_LINE,
    TEXT_NAMES,
    TOO_LARGE,
    UNDECODABLE,
    Record,
    plain_name,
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
_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is harmless


def format_of(path: Path, has_columns: bool) -> str:
    """The suffix decides. A pipe has none, so its first bytes do, and a column's name makes a table of plain text."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    _refuse(suffix)
    if suffix in FORMATS:
        return FORMATS[suffix]
    if _is_pipe(path) and _JSON_START.match(_pipe(path).peek()):
        return "jsonl"
    return "table" if has_columns else "text"


def read_records(path: Path, format: str, encoding: str | None, text_field: Sequence[str]) -> Iterator[Record]:
    """A fault of the whole file is a UserError that leaves the naming of the file to the caller."""
    try:
        with ExitStack() as stack:
            stream: Any = _pipe(path) if _is_pipe(path) else stack.enter_context(path.open("rb"))
            if stream.peek().startswith(b"\x1f\x8b"):
                if format in ("text", "raw") and _is_pipe(path):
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
                yield from read_table(_lines(file), text_field)
            elif format in ("json", "jsonl"):
                yield from _read_json(file, format, text_field)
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


def _is_pipe(path: Path) -> bool:
    return path == STDIN or path.is_fifo() or path.is_char_device()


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


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise UserError(f"a line of over {MAX_LINE:,} characters: write one record a line")
        yield line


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


def _read_json(file: TextIO, format: str, text_field: Sequence[str]) -> Iterator[Record]:
    """Either suffix is found on either layout: an object a line, or values that span lines, such as one list."""
    lines = ((number, line.lstrip("\ufeff")) for number, line in enumerate(_lines(file), 1))
    filled = (entry for entry in lines if entry[1].strip())
    head = list(islice(filled, 2))
    starts = [line.strip() for _, line in head]
    if format == "jsonl":
        line_by_line = not starts or not (starts[0] == "{" or re.match(r"\[\s*(\{|$)", starts[0]))
    else:
        line_by_line = len(starts) == 2 and all(line.startswith("{") for line in starts)
    if line_by_line:
        yield from (_json_line(number, line) for number, line in chain(head, filled))
        return
    text = ""
    for number, line in head:  # with the blank lines put back, so that errors name the right one
        text += "\n" * (number - 1 - text.count("\n")) + line
    values = (item for value in _json_values(text + file.read()) for item in _items(value, text_field))
    for number, value in enumerate(values, 1):
        yield _json_record(f"record {number}", {"text": value} if isinstance(value, str) else value)


def _json_line(number: int, line: str) -> Record:
    place = f"line {number}"
    if BAD_BYTE.search(line) or line.count("\0") > len(line) // 4:
        return Record(place, error=UNDECODABLE)
    try:
        return _json_record(place, _DECODER.decode(line))
    except (ValueError, RecursionError) as error:
        return Record(place, error=f"not valid JSON ({getattr(error, 'msg', 'too deep or too long')}): mend the line")


def _json_values(text: str) -> Iterator[object]:
    if BAD_BYTE.search(text) or "\0" in text[:4]:
        raise UserError(UNDECODABLE)
    end, visible = 0, re.compile(r"\S")
    while start := visible.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise UserError(f"not valid JSON ({error}): mend it there") from None
        yield value


def _items(value: object, text_field: Sequence[str]) -> Sequence[object]:
    """The records in a JSON value: a list of them, an object around one such list, pandas' columns, or just one."""
    wanted = {plain_name(name) for name in text_field or TEXT_NAMES} - {"source"}  # which may say where a list is from
    if isinstance(value, dict) and not any(isinstance(value[key], str) for key in value if plain_name(key) in wanted):
        lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
        if len(lists) == 1:
            return lists[0]
        if all(isinstance(column, dict) and all(map(str.isdecimal, column)) for column in value.values()):
            rows = dict.fromkeys(row for column in value.values() for row in column)
            return [{name: column.get(row) for name, column in value.items()} for row in rows]
    return value if isinstance(value, list) else [value]


def _json_record(place: str, value: object) -> Record:
    if isinstance(value, dict):
        return Record.of(place, value)
    return Record(place, error='not a JSON object: write each record as {"text": "..."}')


def _read_parquet(stream: Any) -> Iterator[Record]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UserError("Parquet needs pyarrow: pip install pyarrow") from None
    try:
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(batch_size=256)
        for number, values in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield Record.of(f"row {number}", values)
    except (pyarrow.ArrowException, OSError, UnicodeError):
        raise UserError("not Parquet, or cut short or damaged: copy or download the file again") from None
