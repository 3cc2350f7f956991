"""Read CSV and TSV as spreadsheets save them: any usual delimiter, a title above the header, empty rows."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import NamedTuple

from minisum.data.records import (
    BAD_BYTE,
    MAX_LINE,
    SUMMARY_NAMES,
    TEXT_NAMES,
    UNDECODABLE,
    Record,
    find_columns,
    no_text_column,
    plain_name,
)
from minisum.messages import UserError

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"  # for a table of one column, whose commas are text
HEADER_LINES = 30  # how far down the header may be
_USUAL = {*TEXT_NAMES, *SUMMARY_NAMES, "id", "label"}


def read_table(lines: Iterator[str], text_field: Sequence[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_LINE)
    head = list(islice(lines, HEADER_LINES))
    if not any(line.replace('"', "").strip() for line in head):
        return
    header_end, delimiter, header, *_ = _find_header(head, text_field)
    if BAD_BYTE.search("".join(header)):
        raise UserError(UNDECODABLE)
    padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:])  # typed as `id, text, summary`
    if padded:
        header = [name.strip().strip('"') for name in header]
    if len(header) == 1:
        delimiter = NO_DELIMITER
    columns = tuple(header)
    last_needed = max(find_columns(columns, text_field, TEXT_NAMES, "--text-field"), default=0)
    body = enumerate(chain(head[header_end:], lines), header_end + 1)
    for number, cells, error in _rows(body, delimiter, padded, len(columns)):
        if not _width(cells) or cells == header:  # files that were joined repeat their header
            continue
        if any(map(BAD_BYTE.search, cells)):
            error = UNDECODABLE
        elif _width(cells) > len(columns):
            error = error or f"{_width(cells)} cells under {len(columns)} columns: quote text that holds {delimiter!r}"
        elif len(cells) <= last_needed:  # a footer, or a file that was cut
            error = error or "the row ends before the column of the text: complete it or delete it"
        size = max(len(columns), _width(cells))
        names, values = (*columns, *[""] * size)[:size], (*cells, *[""] * size)[:size]
        yield Record(f"line {number}", names, values, error, delimiter)


def _width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


class _Row(NamedTuple):
    """A row near the top of the file, as one of the delimiters would split it."""

    end: int  # the number of its last line
    delimiter: str
    cells: list[str]
    names: list[str]  # the cells that are not blank, as plain names
    like_next: bool  # whether the row below has as many cells


def _top_rows(head: list[str], delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(head, delimiter=delimiter)
    rows = [(reader.line_num, cells) for cells in reader if _width(cells)]
    for (end, cells), (_, below) in pairwise([*rows, (0, [])]):
        names = [plain_name(cell[:200].strip(' "')) for cell in cells if cell.strip()]
        yield _Row(end, delimiter, cells, names, len(cells) == len(below))


def _find_header(head: list[str], text_field: Sequence[str]) -> _Row:
    """The header is the first row that names the text's column, under whichever delimiter makes it do so."""
    rows = [row for delimiter in DELIMITERS for row in _top_rows(head, delimiter)]
    rows.sort(key=lambda row: (row.end, -len(row.names)))
    top = next((row for row in rows if len(row.names) > 1 and row.like_next), rows[0])  # where a table seems to start
    wanted = {plain_name(name) for name in text_field or TEXT_NAMES}
    doubtful = None
    for row in (row for row in rows if wanted.intersection(row.names)):
        sure = len(row.names) > 1 and (text_field or len(_USUAL.intersection(row.names)) > 1)
        if not sure and row.end > top.end and max(len(row.names), 2) <= len(top.names) and top.like_next:
            continue  # data: a cell may well say `Article`
        if sure or (len(row.names) > 1 and row.names[0] != "source"):
            return row
        doubtful = doubtful or row  # perhaps a title, such as `Article` or `Source,Help desk`
    if doubtful:
        return doubtful
    if BAD_BYTE.search("".join(head)) or "\0" in head[0]:
        raise UserError(UNDECODABLE)
    find_columns(top.cells, text_field, (), "--text-field")  # names the one that is missing
    raise no_text_column(top.cells)


def _rows(
    lines: Iterator[tuple[int, str]], delimiter: str, padded: bool, width: int
) -> Iterator[tuple[int, list[str], str | None]]:
    """Each row with its line number. A quote that never closes spoils its own line, not those that it ran over."""
    taken: list[tuple[int, str]] = []

    def take(first: tuple[int, str]) -> Iterator[str]:
        taken.clear()
        for entry in chain([first], lines):
            taken.append(entry)
            yield entry[1]

    def parse(source: Iterator[str]) -> list[str]:
        return next(csv.reader(source, delimiter=delimiter, skipinitialspace=padded, strict=True))

    def parse_alone(line: str) -> tuple[list[str], str | None]:
        with suppress(csv.Error):
            return parse(iter([line])), None
        cells = line.rstrip("\r\n").split(delimiter)
        if delimiter == "\t" and len(cells) == width:  # many programs write TSV with no quoting at all
            return cells, None
        return cells, 'a stray or unclosed quote: put the cell in quotes, and double each " inside it'

    first = next(lines, None)
    while first:
        try:
            yield first[0], parse(take(first)), None
        except csv.Error:
            # The last line taken may open a sound row of several lines, so reading starts again there.
            for number, line in taken[:-1] or taken:
                yield number, *parse_alone(line)
            if len(taken) > 1:
                first = taken[-1]
                continue
        first = next(lines, None)
