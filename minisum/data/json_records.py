"""The records of a JSON or JSON Lines file, in the layouts that programs really write."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

from minisum.data.records import BAD_BYTE, TEXT_NAMES, UNDECODABLE, Record, bounded_lines, plain_name
from minisum.messages import UserError

_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is harmless


def read_json_records(file: TextIO, format: str, text_field: Sequence[str]) -> Iterator[Record]:
    """Either suffix is found on either layout: an object a line, or values that span lines, such as one list."""
    lines = ((number, line.lstrip("\ufeff")) for number, line in enumerate(bounded_lines(file), 1))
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
