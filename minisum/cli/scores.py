"""The table of `sample.py --score`."""

from collections import defaultdict, deque
from collections.abc import Sequence

from minisum.data.documents import Document, read_documents
from minisum.inference.baselines import DEFAULT_SENTENCES
from minisum.inference.predictor import Options, Predictor, Result
from minisum.inference.scoring import ROUGE_COLUMNS, Scoreboard, format_table
from minisum.messages import UserError, printable


class Scores:
    def __init__(self, model: Predictor, options: Options, compare: Sequence[str]) -> None:
        if model.output != "summary":
            raise UserError(f"--score is for summarizers, and this is {model.kind}")
        self.board = Scoreboard(options.sentences or model.usage.get("sentences", DEFAULT_SENTENCES))
        self.unscored = 0
        self.others: dict[str, dict[str, deque[str]]] = {}  # file -> id -> summaries, since ids may repeat
        for path in compare:
            self.others[path] = defaultdict(deque)
            for record in read_documents([path]):
                self.others[path][record.id].append(record.summary or "")

    def add(self, document: Document, result: Result) -> None:
        if document.error or not document.summary or not document.text.strip():
            self.unscored += 1
            return
        summaries = {"model": result.text}
        for path, records in self.others.items():
            if not records[document.id]:
                raise UserError(f"{path} has no record with the id {document.id!r}; it must cover the same documents")
            summaries[path] = records[document.id].popleft()
        self.board.add(document, summaries)

    def table(self) -> str:
        if not self.board.scores:
            raise UserError("no record has both a text and a reference summary, so there is nothing to score")
        documents = len(self.board.scores["model"]["words"])
        lines = [format_table(self.board.means()), "", "Difference from lead, with its paired 95% interval:"]
        for system in ("model", *self.others):
            gains = (f"{name} %+.2f ± %.2f" % self.board.gain(system, name) for name in ROUGE_COLUMNS.values())
            lines.append(f"{system}  {'  '.join(gains)}")
        skipped = f" ({self.unscored:,} more had no text or no reference)" if self.unscored else ""
        lines += [
            "",
            f"{documents:,} documents{skipped}; lead and oracle take up to {self.board.sentences} sentence(s).",
            "F1 over stemmed words (Japanese: MeCab words; Chinese: characters). ROUGE-Lsum is the papers' ROUGE-L.",
        ]
        return printable("\n".join(lines))
