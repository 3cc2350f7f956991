"""The first step of sentence splitting: blocks, which no sentence crosses.

A line break ends a block (a heading, a list item, a paragraph, a sentence with no stop) unless the line was only
wrapped, as in mail. Which it is shows in the paragraph as a whole.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

LINE_BREAKS = "\n\r\v\f\x1c-\x1e\x85\u2028\u2029"

_ITEM = re.compile(r"\s*(?:[-*+–—]\s|[•⁃◦▪‣・●■◆◇※①-⑳]|\(?(?:\d{1,2}|[a-z])(?:\.\)?|\))\s)")
_WHOLE_LINE = re.compile(r"\s*(?:#{1,6}\s|\||[^\w\s]{3,}\s*$)")  # a Markdown heading, a table row or a rule
_LABEL = re.compile(r"\s*(?:```\w+|\d{1,2}[.)])\s*")  # says nothing without the next line
_FIELD = re.compile(r"[A-Z][\w-]{0,20}: ")  # a mail header, or a speaker's name
_STOP = re.compile(r"[a-z가-힣]{2}[.!?]\s|。")
_FINAL_STOP = re.compile(r"[.!?:。！？][\"'”’)」』）]*$")
_LOWERCASE_WORD = re.compile(r"[\s>(\"“]*([^\W\d_]+)")
_FIRST_ITEM = re.compile(r"\s*(1|a)(\.\)?|\))\s")
_BULLET = re.compile(r"[•⁃](?<=\s.)")
_NARROWEST, _WIDEST = 30, 130  # the columns at which text gets wrapped
_USUAL_MARGINS = range(50, 81)


def blocks(text: str) -> Iterator[Span]:
    """Spans that cover all the lines that are not blank, in order."""
    for paragraph in _paragraphs(text):
        lines = [text[start:end].rstrip() for start, end in paragraph]
        start = paragraph[0][0]
        for (_, end), runs_on in zip(paragraph, [*_runs_on(lines), False]):
            if not runs_on:
                yield from pairwise([start, *_inline_items(text, start, end), end])
                start = end


def _paragraphs(text: str) -> Iterator[list[Span]]:
    """The spans of the lines between blank lines."""
    paragraph: list[Span] = []
    start = 0
    for line in [*text.splitlines(keepends=True), "\n"]:
        if not line.isspace():
            paragraph.append((start, start + len(line)))
        elif paragraph:
            yield paragraph
            paragraph = []
        start += len(line)


def _runs_on(lines: list[str]) -> list[bool]:
    """For each line but the last, whether the next one continues it."""
    if len(lines) == 1:
        return []
    closed = [_FINAL_STOP.search(line[-5:]) is not None for line in lines]
    punctuated = any(closed) or any(map(_STOP.search, lines))  # if not, lines are all there is to go by
    broken = [
        punctuated and not stops and (line[-1] in ",、，のをが" or _starts_lowercase(following))
        for (line, following), stops in zip(pairwise(lines), closed)
    ]

    # A wrapped line is full: the next word would not have fitted. That can be chance, so it counts only beside a
    # broken sentence, or at a usual margin where it explains every line that lacks a stop.
    widths = [_width(line) for line in lines]
    margin = max((width for width, line in zip(widths, lines) if "://" not in line), default=0)
    full = [
        margin <= _WIDEST and width + _first_word_width(following) >= 0.85 * max(margin, _NARROWEST)
        for width, following in zip(widths, lines[1:])
    ]
    explained = closed[-1] and all(fills or stops for fills, stops in zip(full, closed))
    wrapped = any(broken) or (explained and margin in _USUAL_MARGINS)

    return [
        _LABEL.fullmatch(line) is not None or ((breaks or (wrapped and fills)) and not _set_apart(line, following))
        for (line, following), breaks, fills in zip(pairwise(lines), broken, full)
    ]


def _set_apart(line: str, following: str) -> bool:
    return bool(
        _WHOLE_LINE.match(line)
        or _WHOLE_LINE.match(following)
        or _ITEM.match(following)
        or _LABEL.fullmatch(following)
        or _FIELD.match(following)
    )


def _starts_lowercase(line: str) -> bool:
    word = _LOWERCASE_WORD.match(line)
    return word is not None and word[1].islower()  # "iPhone" may well start a sentence


def _width(text: str) -> int:
    """About how many columns a text takes: an East Asian character has three bytes and fills two."""
    return len(text) if text.isascii() else (len(text) + len(text.encode(errors="replace"))) // 2


def _first_word_width(line: str) -> int:
    word = line.split(maxsplit=1)[0]
    return len(word) + 1 if word.isascii() else min(_width(word), 8)  # Japanese wraps anywhere


def _inline_items(text: str, start: int, end: int) -> list[int]:
    """Where the later items start in a list on one line: "1) Mix 2) Bake" or "• Mix • Bake"."""
    first = _FIRST_ITEM.match(text, start, end)
    if not first:
        return [bullet.start() for bullet in _BULLET.finditer(text, start, end)]
    label, mark = first.groups()
    starts = [start]
    while True:
        label = str(int(label) + 1) if label.isdigit() else chr(ord(label) + 1)
        found = text.find(f" {label}{mark} ", starts[-1], end)
        if found < 0 or label == "z":
            return starts[1:]
        starts.append(found)
