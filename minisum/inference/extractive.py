"""Summarizing with BertSumExt: score every sentence, then pick the best few."""

import math
from dataclasses import dataclass
from operator import mul

from minisum.data.batches import Batch
from minisum.data.documents import Document
from minisum.data.ids import encode_sentences
from minisum.data.windows import bertsum_windows
from minisum.inference.baselines import DEFAULT_SENTENCES, extract
from minisum.inference.neural import NeuralPredictor, truncation_note
from minisum.inference.predictor import Options, Result
from minisum.text.cues import cues
from minisum.text.selection import select
from minisum.text.sentences import split_sentences
from minisum.text.words import words_of_each

OUTPUT_WEIGHTS = (1, 2)  # of the oracle's logit and the overlap's, which varies about half as much


@dataclass
class Scored:
    sentences: list[str]
    lengths: list[int]  # in tokens
    logits: list[list[float]]  # the outputs for each sentence that was read


class Extractor(NeuralPredictor):
    kind, accepts = "an extractive model", ("sentences", "truncate")

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        count = options.sentences or self.usage.get("sentences", DEFAULT_SENTENCES)
        return [self.pick(scored, count) for scored in self.score(documents, bool(options.truncate))]

    def score(self, documents: list[Document], truncate: bool) -> list[Scored]:
        scored, rows, owners = [], [], []
        for document in documents:
            sentences = split_sentences(document.text)
            encoded = encode_sentences(self.tokenizer, sentences)
            scored.append(Scored(sentences, [len(ids) for ids in encoded], []))
            for _, row in bertsum_windows(self.tokenizer, encoded, cues(words_of_each(sentences)), self.max_tokens):
                rows.append(row)
                owners.append(scored[-1])
                if truncate:
                    break
        for owner, row, logits in zip(owners, rows, self.map_rows(self.logits, rows)):
            owner.logits += logits[: len(row["lengths"])]
        return scored

    def logits(self, batch: Batch) -> list[list[list[float]]]:
        return self.model(batch["tokens"], batch["lengths"], batch["cues"], batch["first"], batch.mask()).tolist()

    def pick(self, scored: Scored, count: int) -> Result:
        read = len(scored.logits)
        ranks = [sum(map(mul, OUTPUT_WEIGHTS, outputs)) for outputs in scored.logits]
        best = max(ranks, default=0.0)
        scores = [math.exp((rank - best) / sum(OUTPUT_WEIGHTS)) for rank in ranks]  # odds, beside the best's
        result = extract(scored.sentences, select(scored.sentences[:read], ranks, count), scores)
        result.notes = truncation_note(sum(scored.lengths[:read]), sum(scored.lengths))
        return result
