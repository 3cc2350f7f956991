"""Summaries with no model: the first sentences, and the best ones that knowing the reference allows."""

from minisum.data.documents import Document
from minisum.inference.predictor import Options, Predictor, Result
from minisum.text.oracle import oracle
from minisum.text.selection import select
from minisum.text.sentences import one_line, split_sentences

DEFAULT_SENTENCES = 3


def extract(sentences: list[str], picked: list[int], scores: list[float] | None = None) -> Result:
    text = "\n".join(one_line(sentences[index]) for index in picked)
    return Result(text, sentences=sentences, scores=scores, picked=picked)


def lead_summary(sentences: list[str], count: int) -> Result:
    return extract(sentences, select(sentences, range(len(sentences), 0, -1), count, block_trigrams=False))


def oracle_summary(sentences: list[str], reference: str, count: int) -> Result:
    picked = oracle(sentences, reference, count)
    return extract(sentences, picked) if picked else lead_summary(sentences, 1)  # no word in common


class Lead(Predictor):
    kind, accepts = "the lead baseline", ("sentences",)

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        count = options.sentences or DEFAULT_SENTENCES
        return [lead_summary(split_sentences(document.text), count) for document in documents]


class Oracle(Predictor):
    kind, accepts = "the oracle", ("sentences",)

    def screen(self, document: Document) -> Result | None:
        missing = Result(error="the oracle needs a reference summary; give records that have one, or --summary-field")
        return super().screen(document) or (None if document.summary else missing)

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        count = options.sentences or DEFAULT_SENTENCES
        return [oracle_summary(split_sentences(each.text), each.summary or "", count) for each in documents]
