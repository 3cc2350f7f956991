"""What a run has measured so far, kept as metrics.jsonl and drawn as report.html."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from minisum.inference.scoring import Scoreboard, Table
from minisum.report.charts import Chart
from minisum.report.pages import Shown, report_page
from minisum.weights.files import write_text

Record = dict[str, Any]  # "step", "split" (train, valid or final), and a number for each metric
SHOWN_DOCUMENTS = 4


@dataclass
class Evaluation:
    metrics: dict[str, float]  # "loss", by which the best weights are chosen, and whatever else is worth a curve
    table: Table  # the model beside its baselines
    shown: list[Shown] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    samples: list[str] = field(default_factory=list)  # of generated text, for the terminal
    note: str = ""  # on the table

    @classmethod
    def of_summaries(
        cls, metrics: dict[str, float], board: Scoreboard, shown: list[Shown], warnings: list[str]
    ) -> Self:
        table, note = board.means(), f"lead and oracle take up to {board.sentences} sentence(s)"
        return cls(
            metrics | {name: table["model"][name] for name in ("ROUGE-1", "ROUGE-2")}, table, shown, warnings, note=note
        )

    def headline(self) -> str:
        """As in "loss 0.31, ROUGE-1 30.2 (lead 28.6, oracle 47.8)"."""
        parts = []
        for name, value in self.metrics.items():
            others = [
                f"{system} {row[name]:.1f}" for system, row in self.table.items() if system != "model" and name in row
            ]
            parts.append(
                f"{name} {value:.{3 if name == 'loss' else 1}f}" + (f" ({', '.join(others)})" if others else "")
            )
        return ", ".join(parts)


def write_history(folder: Path, records: list[Record]) -> None:
    write_text(folder / "metrics.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def write_report(folder: Path, title: str, facts: dict[str, str], records: list[Record], latest: Evaluation) -> None:
    curves: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for record in records:
        for name, value in record.items():
            if name not in ("step", "split", "skipped") and record["split"] != "final":
                chart, _, line = name.partition(": ")  # as in "learning rate: new"
                lines = curves.setdefault(chart, {} if line else {"train": []})  # so "valid" has one colour in all
                lines.setdefault(line or record["split"], []).append((record["step"], value))
    # Baselines come from the same documents as the curve: those of the validations along the way.
    levels: Table = next((record["baselines"] for record in reversed(records) if "baselines" in record), {})
    curves.pop("baselines", None)
    charts = [
        Chart(name[0].upper() + name[1:], lines, {system: row[name] for system, row in levels.items() if name in row})
        for name, lines in sorted(curves.items(), key=lambda item: item[0] == "learning rate")
    ]
    write_text(folder / "report.html", report_page(title, facts, latest.table, charts, latest.shown, latest.warnings))
