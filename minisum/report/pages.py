"""A run's report.html and the page of `sample.py --html`: each is one file, with no script and nothing to fetch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from minisum.report.charts import Chart, figure
from minisum.report.markup import escape

# The browser picks Japanese or Chinese glyphs, and where a line may break, by `lang`. An empty one means unknown.
_LANGUAGE_TAGS = ("en", "ja", "zh", "ko")
_WRITTEN_WITHOUT_SPACES = ("ja", "zh")


@dataclass
class Shown:
    """A document beside its summary. `scores` may stop short of `sentences`, where the model stopped reading."""

    id: str
    sentences: list[str]
    summary: str  # a sentence a line, like `reference`
    scores: list[float] | None = None
    picked: Sequence[int] = ()
    reference: str | None = None
    notes: Sequence[str] = ()
    language: str = "en"


def report_page(
    title: str,
    facts: dict[str, str],
    table: dict[str, dict[str, float]],
    charts: list[Chart],
    documents: list[Shown],
    warnings: Sequence[str] = (),
) -> str:
    """A training run: its facts, its scores by system and column, its curves and a few validation documents."""
    figures = "".join(map(figure, charts))
    return _page(
        title,
        _facts(facts) + "".join(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
        _section("Validation scores", _table(table)),
        _section("Curves, by update step", figures and f'<div class="charts">{figures}</div>'),
        _section("Examples", _documents(documents)),
    )


def summaries_page(title: str, documents: list[Shown]) -> str:
    """Each document with its summary."""
    count = f"{len(documents):,} document{'' if len(documents) == 1 else 's'}"
    return _page(title, "", _section(count, _documents(documents) or '<p class="note">Nothing was summarized.</p>'))


def _page(title: str, header: str, *sections: str) -> str:
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>
{style}</style>
</head>
<body>
<header><p class="brand">minisum</p><h1>{escape(title)}</h1>{header}</header>
<main>
{"".join(sections)}</main>
</body>
</html>
"""


def _section(heading: str, body: str) -> str:
    return body and f"<section><h2>{heading}</h2>\n{body}</section>\n"


def _facts(facts: dict[str, str]) -> str:
    items = "".join(f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in facts.items())
    return items and f"<dl>{items}</dl>"


def _table(table: dict[str, dict[str, float]]) -> str:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in columns)
    rows = ""
    for name, row in table.items():
        cells = "".join(f"<td>{row[column]:,.2f}</td>" if column in row else "<td>–</td>" for column in columns)
        rows += f'<tr><th scope="row">{escape(name)}</th>{cells}</tr>'
    if not columns:
        return ""
    return f'<div class="scores"><table><thead><tr><td></td>{head}</tr></thead><tbody>{rows}</tbody></table></div>'


def _documents(documents: list[Shown]) -> str:
    keys = []
    if any(document.picked for document in documents):
        keys.append("<li><mark>Underlined</mark> sentences are in the summary</li>")
    if any(document.scores for document in documents):
        keys.append('<li><i class="ramp"></i>Score, up to the document’s best</li>')
    legend = f'<ul class="legend">{"".join(keys)}</ul>\n' if keys else ""
    return legend + "".join(map(_document, documents))


def _document(document: Shown) -> str:
    language = f'lang="{document.language if document.language in _LANGUAGE_TAGS else ""}" dir="auto"'

    def lines(heading: str, text: str) -> str:
        items = "".join(f"<li>{escape(line)}</li>" for line in text.split("\n") if line.strip())
        body = f'<ul class="{heading.lower()}" {language}>{items}</ul>' if items else '<p class="note">Empty.</p>'
        return f"<h4>{heading}</h4>{body}"

    beside = lines("Summary", document.summary)
    if document.reference is not None:
        beside += lines("Reference", document.reference)
    beside += "".join(f'<p class="warning">{escape(note)}</p>' for note in document.notes)

    space = "" if document.language in _WRITTEN_WITHOUT_SPACES else " "
    sentences = _shaded(document)
    read = len(sentences) if document.scores is None else len(document.scores)
    text = f'<p class="text" {language}>{space.join(sentences[:read])}</p>'
    if sentences[read:]:
        text += f'<h4>Not read by the model</h4><p class="text unread" {language}>{space.join(sentences[read:])}</p>'
    return (
        f"<article><h3>{escape(document.id)}</h3>"
        f'<div class="beside">{beside}</div><div><h4>Text</h4>{text}</div></article>\n'
    )


def _shaded(document: Shown) -> list[str]:
    """An element for each sentence. Scores are often all small, so the document's best one gets the full shade."""
    scores = {n: score for n, score in enumerate(document.scores or ()) if math.isfinite(score)}
    best = max(scores.values(), default=0)
    picked = set(document.picked)
    elements = []
    for n, sentence in enumerate(document.sentences):
        tag = "mark" if n in picked else "span"
        shade = ""
        if n in scores and best > 0:
            shade = f' style="--shade:{max(scores[n], 0) / best:.2f}" title="score {scores[n]:.3f}"'
        elements.append(f"<{tag}{shade}>{escape(sentence)}</{tag}>")
    return elements
