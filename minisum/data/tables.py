"""Read CSV and TSV as spreadsheets save them: any usual delimiter, a title above the header, empty rows."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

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


def read_table(lines: Iterator[str], text_field: Sequence[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_LINE)
    head = list(islice(lines, HEADER_LINES))
    if not any(line.strip() for line in head):
        return
    header_end, delimiter, header = _find_header(head, text_field)
    if BAD_BYTE.search("".join(header)):
        raise UserError(UNDECODABLE)
    padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:])  # typed as `id, text, summary`
    if padded:
        header = [name.strip().strip('"') for name in header]
    if len(header) == 1:
        delimiter = NO_DELIMITER
    columns = tuple(header)
    body = enumerate(chain(head[header_end:], lines), header_end + 1)
    for number, cells, error in _rows(body, delimiter, padded, len(columns)):
        if not _width(cells) or cells == header:  # files that were joined repeat their header
            continue
        if any(map(BAD_BYTE.search, cells)):
            error = UNDECODABLE
        elif _width(cells) > len(columns):
            error = error or f"{_width(cells)} cells under {len(columns)} columns: quote text that holds {delimiter!r}"
        size = max(len(columns), _width(cells))
        names, values = (*columns, *[""] * size)[:size], (*cells, *[""] * size)[:size]
        yield Record(f"line {number}", names, values, error, delimiter)


def _width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _find_header(head: list[str], text_field: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header is the first row that names the text's column, under whichever delimiter makes it do so."""
    wanted = {plain_name(name) for name in text_field or TEXT_NAMES}
    rows, headers = [], []
    for delimiter in DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter)
        with suppress(csv.Error):
            for row in reader:
                names = [plain_name(cell.strip(' "')) for cell in row if cell.strip() and len(cell) < 1000]
                rows.append((-len(names), reader.line_num, row))
                if wanted.intersection(names):
                    # A title such as `Articles` or `Source,Help desk` counts only where there is nothing better.
                    like_title = len(names) == 1 or (names[0] == "source" and not _known(names[1:]))
                    headers.append((like_title, reader.line_num, -len(names), delimiter, row))
    if headers:
        _, end, _, delimiter, row = min(headers)
        return end, delimiter, row
    if BAD_BYTE.search("".join(head)) or "\0" in head[0]:
        raise UserError(UNDECODABLE)
    likely = min(rows, key=lambda entry: (entry[0] > -2, entry[1], entry[0]))[2]
    find_columns(likely, text_field, (), "--text-field")
    raise no_text_column(likely)


def _known(names: list[str]) -> bool:
    return any(name in TEXT_NAMES + SUMMARY_NAMES for name in names)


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
