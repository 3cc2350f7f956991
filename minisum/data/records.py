"""What every reader yields: a record, which is a row of named cells. And which of its columns hold what."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from minisum.messages import UserError

MAX_DOCUMENT_BYTES = 10_000_000
MAX_LINE = 10 * MAX_DOCUMENT_BYTES  # characters: JSON may spend six on a byte, and a record has other columns

# The usual names, most telling first: where there is a `body`, `source` is likely to be a publisher.
TEXT_NAMES = ("text", "article", "document", "body", "content", "source", "src")
SUMMARY_NAMES = ("summary", "highlights", "abstract", "target", "tgt")

TOO_LARGE = f"over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB for one document: split it into parts"
UNDECODABLE = (
    "not text in the encoding given (UTF-8 by default): name the right one with --encoding, "
    "such as cp932 (Japanese Excel), cp1252 or utf-16"
)
# Files are decoded with "surrogateescape", which turns each bad byte into one of these and so spoils only its record.
BAD_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Record:
    place: str  # as in "line 7"; empty where the file is one record
    columns: tuple[str, ...] = ()  # not a dict: a spreadsheet may repeat a name, or leave it blank
    cells: tuple[object, ...] = ()
    error: str | None = None
    delimiter: str = ","

    @classmethod
    def of(cls, place: str, values: dict[str, object]) -> "Record":
        return cls(place, tuple(values), tuple(values.values()))


def plain_name(column: str) -> str:
    """The same for `Text B`, ` text_b` and `ＴＥＸＴ-Ｂ`."""
    return "_".join(re.findall(r"[^\s_\ufeff\u200b-]+", unicodedata.normalize("NFKC", column).casefold()))


def find_columns(columns: Sequence[str], named: Sequence[str], usual: Sequence[str], flag: str = "") -> list[int]:
    """The positions of the columns that the user named, or else of the first usual one, if there is any."""
    plain = [plain_name(column) for column in columns]
    found = []
    for name in named or [name for name in usual if name in plain][:1]:
        matches = [i for i, column in enumerate(columns) if column == name]
        matches = matches or [i for i, column in enumerate(plain) if column == plain_name(name)]
        if not matches:
            raise UserError(f"no column {name!r}: give {flag} one of {listing(columns)}")
        if len(matches) > 1 and flag:
            raise UserError(f"{len(matches)} columns are called {name!r}: rename one, or choose another with {flag}")
        found.append(matches[0])
    return found


def no_text_column(columns: Sequence[str]) -> UserError:
    return UserError(f"no column with a usual name for the text: give --text-field one of {listing(columns)}")


def listing(columns: Sequence[str]) -> str:
    names = ", ".join(repr(column[:40]) for column in columns[:40])
    return f"the columns found ({names or 'none'}{', ...' if len(columns) > 40 else ''})"


def bounded_lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise UserError(f"a line of over {MAX_LINE:,} characters: write one record a line")
        yield line
