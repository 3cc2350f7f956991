"""Labelling a text or a pair with a `bert-classify` run."""

from torch import Tensor

from minisum.data.batches import Batch
from minisum.data.documents import Document
from minisum.data.ids import encode
from minisum.data.rows import pair_row
from minisum.inference.neural import NeuralPredictor, truncation_note
from minisum.inference.predictor import Options, Result


class Classifier(NeuralPredictor):
    kind, output = "a classifier", "label"

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        pairs = [[encode(self.tokenizer, text or "") for text in (each.text, each.text_b)] for each in documents]
        rows = [pair_row(self.tokenizer, first, second, self.max_tokens) for first, second in pairs]
        results = []
        for (first, second), row, logits in zip(pairs, rows, self.map_rows(self.logits, rows)):
            notes = truncation_note(len(row["tokens"]) - 2 - bool(second), len(first) + len(second))
            results.append(Result(self.model.config.labels[int(logits.argmax())], notes))
        return results

    def logits(self, batch: Batch) -> Tensor:
        return self.model(batch["tokens"], batch["segments"], batch.mask()).cpu()
