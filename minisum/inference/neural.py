"""What the predictors that hold a model have in common."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from minisum.data.batches import Batch, Row, batches
from minisum.data.ids import encode
from minisum.data.rows import pair_row
from minisum.fast.threads import side_by_side
from minisum.inference.predictor import Predictor
from minisum.messages import UserError, progress
from minisum.tokenizer import Tokenizer
from minisum.weights.checkpoint import Checkpoint

Output = TypeVar("Output")


def truncation_note(read: int, total: int) -> list[str]:
    return [f"read only the first {read:,} of {total:,} tokens"] if read < total else []


class NeuralPredictor(Predictor):
    tokenizer: Tokenizer

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self.model, self.tokenizer, self.usage = checkpoint.model, checkpoint.tokenizer, checkpoint.usage
        self.device = device
        self.max_tokens: int = self.usage.get("max_tokens") or getattr(self.model, "bert", self.model).config.positions
        self.batch_tokens = 1024 if device.type == "cpu" else 32768  # a CPU is fastest on what fits its caches
        self.chunk = 64 if device.type == "cpu" else 512

    def map_rows(self, compute: Callable[[Batch], Iterable[Output]], rows: Sequence[Row]) -> list[Output]:
        """`compute` over batches of similar length, with its outputs put back in the order of the rows."""
        outputs: dict[int, Output] = {}
        groups = list(batches(rows, self.batch_tokens, self.device))
        with progress(total=len(rows), unit="window", delay=3) as bar:
            for done in side_by_side(lambda group: dict(zip(group[0], compute(group[1]))), groups, self.device):
                outputs |= done
                bar.update(len(done))
        return [outputs[index] for index in range(len(rows))]

    def features(self, texts: str | Sequence[str]) -> Tensor | list[Tensor]:
        """BERT's last hidden states (S, D) for `[CLS] text [SEP]`; a list of them for a list of texts."""
        if isinstance(texts, str):
            return self.features([texts])[0]
        if not hasattr(self.model, "bert"):
            raise UserError("features come from a BERT, and this checkpoint holds none")
        encoded = [encode(self.tokenizer, text) for text in texts]
        if (longest := max(map(len, encoded), default=0) + 2) > self.max_tokens:
            raise UserError(f"a text has {longest:,} tokens and the model reads {self.max_tokens:,}; split it")
        rows = [pair_row(self.tokenizer, ids, [], self.max_tokens) for ids in encoded]
        hidden = self.map_rows(lambda batch: self.model.bert(batch["tokens"], None, batch.mask()).float().cpu(), rows)
        return [states[: len(row["tokens"])].clone() for states, row in zip(hidden, rows)]
