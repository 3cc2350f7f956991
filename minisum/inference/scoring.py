"""ROUGE over a corpus, beside the baselines that a model has to beat."""

import math
from collections import defaultdict
from statistics import fmean, stdev

from minisum.data.documents import Document
from minisum.inference.baselines import lead_summary, oracle_summary
from minisum.text.rouge import rouge
from minisum.text.sentences import split_sentences
from minisum.text.words import words

Table = dict[str, dict[str, float]]  # system -> column -> value
ROUGE_COLUMNS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeLsum": "ROUGE-Lsum"}


def measure(reference: str, summary: str) -> dict[str, float]:
    """One summary's ROUGE, from 0 to 100, and its length."""
    scores = {ROUGE_COLUMNS[key]: 100 * value for key, value in rouge(reference, summary).items()}
    return scores | {"words": len(words(summary))}


class Scoreboard:
    """Each system's scores, document by document. `lead` and `oracle` take `sentences` sentences."""

    def __init__(self, sentences: int) -> None:
        self.sentences = sentences
        self.scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, document: Document, summaries: dict[str, str]) -> None:
        sentences, reference = split_sentences(document.text), document.summary or ""
        baselines = {
            "lead": lead_summary(sentences, self.sentences).text,
            "oracle": oracle_summary(sentences, reference, self.sentences).text,
        }
        for system, summary in (summaries | baselines).items():
            for column, value in measure(reference, summary).items():
                self.scores[system][column].append(value)

    def means(self) -> Table:
        return {system: {name: fmean(each) for name, each in row.items()} for system, row in self.scores.items()}

    def gain(self, system: str, column: str, over: str = "lead") -> tuple[float, float]:
        """The mean difference on the same documents, and half the width of its 95% interval (Student's t)."""
        gains = [ours - theirs for ours, theirs in zip(self.scores[system][column], self.scores[over][column])]
        if len(gains) < 2:
            return gains[0], math.inf
        freedom = len(gains) - 1
        t = 1.96 + 2.37 / freedom + 2.82 / freedom**2 + 2.56 / freedom**3 + 3 / freedom**4  # a series for its quantile
        return fmean(gains), t * stdev(gains) / math.sqrt(len(gains))


def format_table(table: Table) -> str:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    lines = [["", *columns]]
    lines += [[name, *(f"{row[c]:.2f}" if c in row else "" for c in columns)] for name, row in table.items()]
    name_width, *widths = (max(map(len, cells)) for cells in zip(*lines))
    return "\n".join(
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in lines
    )
