"""Results as a CSV or TSV file that keeps the input's columns, opens in Excel and runs no formula."""

import codecs
import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO

from minisum.cli.writers import Output
from minisum.data.documents import Document
from minisum.data.records import MAX_LINE, Record, plain_name

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?%?|-")


class Spreadsheet(Output):
    """The input's columns, then the result, then notes if there are any.

    A column may first be needed halfway through, as by the first note. The file is then written again, one wider.
    """

    path: Path

    def __init__(self, path: Path | None) -> None:
        super().__init__(path)
        csv.field_size_limit(MAX_LINE)
        self.columns: list[tuple[str, int]] = []  # (name, 0), and (name, 1) for a second column of that name
        self.has_notes = False
        self.held_header: list[str] = []  # of a resumed file
        self.delimiter = ","

    def _lay_out(self, document: Document) -> tuple[list[tuple[str, int]], list[str]]:
        """The input columns that the file needs with this document in it, and the document's cells under them."""
        row = document.row
        if row is None or not row.place:  # a whole file, which is known by its name
            row = Record.of("", {"id": document.id, "text": document.text})
        if not self.records:  # Excel saves, and expects, semicolons where the decimal mark is a comma
            self.delimiter = "\t" if self.path.suffix.lower() == ".tsv" else ";" if row.delimiter == ";" else ","
        seen: Counter[str] = Counter()
        cells = {}
        for name, value in zip(row.columns, row.cells):
            cells[name, seen[name]] = value
            seen[name] += 1
        columns = list(dict.fromkeys([*self.columns, *cells]))
        return columns, [_cell(cells.get(column)) for column in columns]

    def _write(self, document: Document, summary: str, notes: Sequence[str], error: str | None, field: str) -> None:
        columns, cells = self._lay_out(document)
        remarks = "\n".join([f"error: {error}", *notes] if error else notes)
        has_notes = self.has_notes or bool(remarks)
        cells += [_cell(summary), _cell(remarks)][: 1 + has_notes]
        if self.records and (columns, has_notes) == (self.columns, self.has_notes):
            self._append(self._line(cells))
            return
        header = [_cell(name) for name, _ in columns]
        for name in [field, "notes"][: 1 + has_notes]:
            taken = set(map(plain_name, header))
            header.append(next(free for n in count(1) if (free := name if n == 1 else f"{name}_{n}") not in taken))
        self._rewrite(header, len(columns) - len(self.columns), cells)
        self.columns, self.has_notes = columns, has_notes

    def _rewrite(self, header: list[str], new_columns: int, last_row: list[str]) -> None:
        target = Path(os.path.realpath(self.path))
        draft, old = target.with_name(f".{target.name}.part"), len(self.columns)
        try:
            with target.open(encoding="utf-8-sig", newline="") as file, draft.open("wb") as wider:
                wider.write(self._line(header).encode("utf-8-sig"))  # without the mark, Excel assumes a local encoding
                for row in islice(csv.reader(file, delimiter=self.delimiter), 1, None):
                    cells = row[:old] + [""] * new_columns + row[old:]
                    wider.write(self._line(cells + [""] * (len(header) - len(cells))).encode())
                wider.write(self._line(last_row).encode())
            draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def _line(self, cells: list[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self.delimiter).writerow(cells)
        return line.getvalue()

    def _holds(self, file: BinaryIO, document: Document) -> bool:
        columns, cells = self._lay_out(document)
        if not self.records:
            file.seek(len(codecs.BOM_UTF8))
            self.held_header = self._read_row(file) or []
        row = self._read_row(file)
        if row is None and self.records:  # the header and the first row are written in one step, and never torn
            added = self.held_header[len(self.columns) :]
            self.has_notes = added[-1].startswith("notes")
            if len(added) != 1 + self.has_notes:  # it has lost a row that brought more columns
                raise self._foreign()
            return False
        if row is None or row[: len(cells)] != cells or not len(cells) < len(row) == len(self.held_header):
            raise self._foreign()
        self.columns = columns
        return True

    def _read_row(self, file: BinaryIO) -> list[str] | None:
        """The next row, if it is whole: a row ends at a line break with an even number of quotes before it."""
        lines, quotes = [], 0
        for line in file:
            lines.append(line)
            quotes += line.count(b'"')
            if quotes % 2 == 0 and line.endswith(b"\n"):
                text = io.StringIO(b"".join(lines).decode(errors="replace"), newline="")
                return next(csv.reader(text, delimiter=self.delimiter))
        return None


def _cell(value: object) -> str:
    """A value as text that no spreadsheet runs: an apostrophe goes before whatever could start a formula."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = "" if value is None else str(value).encode(errors="backslashreplace").decode()
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text.strip()) else text
