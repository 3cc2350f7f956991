"""Summarizing with BertSumExt: score every sentence, then pick the best few."""

import math
from dataclasses import dataclass

from minisum.data.batches import Batch
from minisum.data.documents import Document
from minisum.data.windows import bertsum_windows, encode_sentences
from minisum.inference.baselines import DEFAULT_SENTENCES, extract
from minisum.inference.neural import NeuralPredictor, truncation_note
from minisum.inference.predictor import Options, Result
from minisum.text.selection import select
from minisum.text.sentences import split_sentences

SHORT_SENTENCE = 12  # tokens; brevity earns nothing more below this, or it would favour captions and datelines


@dataclass
class Scored:
    sentences: list[str]
    lengths: list[int]  # in tokens
    logits: list[float]  # of the sentences that were read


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
            for _, row in bertsum_windows(self.tokenizer, encoded, self.max_tokens):
                rows.append(row)
                owners.append(scored[-1])
                if truncate:
                    break
        for owner, row, logits in zip(owners, rows, self.map_rows(self.logits, rows)):
            owner.logits += logits[: len(row["lengths"])]
        return scored

    def logits(self, batch: Batch) -> list[list[float]]:
        return self.model(batch["tokens"], batch["lengths"], batch["echoes"], batch["first"], batch.mask()).tolist()

    def pick(self, scored: Scored, count: int) -> Result:
        """Rank by odds / length^brevity: a label says that a sentence is worth having, but its words have a price."""
        brevity, read = self.usage.get("brevity", 0.0), len(scored.logits)
        ranks = [
            logit - brevity * math.log(max(length / SHORT_SENTENCE, 1))
            for logit, length in zip(scored.logits, scored.lengths)
        ]
        scores = [0.5 + math.tanh(rank / 2) / 2 for rank in ranks]  # the sigmoid
        result = extract(scored.sentences, select(scored.sentences[:read], ranks, count), scores)
        result.notes = truncation_note(sum(scored.lengths[:read]), sum(scored.lengths))
        return result
