"""Searching for many documents' summaries at once, so that they share each read of the decoder's weights."""

import math

import torch

from minisum.data.batches import Row, batches
from minisum.inference.replay import BATCH_SIZES, ReplayedSearch
from minisum.inference.search import SearchSettings, search
from minisum.messages import progress
from minisum.models.decoder import EncoderDecoder

CPU_BATCH_BEAMS = 32  # by then a CPU waits for arithmetic and not for the weights, and more would only cost memory


class BatchedSearch:
    def __init__(
        self, model: EncoderDecoder, device: torch.device, max_tokens: int, batch_tokens: int, replay: bool
    ) -> None:
        self.model, self.device, self.batch_tokens = model, device, batch_tokens
        self.replayed = ReplayedSearch(model, max_tokens) if replay else None

    @torch.inference_mode()
    def __call__(self, rows: list[Row], settings: SearchSettings, shrink_minimum: bool) -> list[list[int]]:
        """Each row's tokens. With `shrink_minimum`, the minimum length is at most a quarter of the source's."""
        most = BATCH_SIZES[-1] if self.replayed else max(CPU_BATCH_BEAMS // settings.num_beams, 1)
        order = sorted(range(len(rows)), key=lambda index: -len(rows[index]["tokens"]))
        size = math.ceil(len(rows) / math.ceil(len(rows) / most)) if rows else 1
        outputs: dict[int, list[int]] = {}
        with progress(total=len(rows), unit="window", delay=3) as bar:
            for start in range(0, len(rows), size):
                group = [rows[index] for index in order[start : start + size]]
                minimums = [
                    min(settings.min_length, len(row["tokens"]) // 4) if shrink_minimum else settings.min_length
                    for row in group
                ]
                outputs.update(zip(order[start:], self.search_batch(group, settings, minimums)))
                bar.update(len(group))
        return [outputs[index] for index in range(len(rows))]

    def search_batch(self, rows: list[Row], settings: SearchSettings, minimums: list[int]) -> list[list[int]]:
        """The encoder takes the rows a few at a time, with little padding; the decoder takes them all at once."""
        source = None
        for indices, batch in batches(rows, self.batch_tokens, self.device):
            part = self.model.encode(batch["tokens"], batch.mask(), batch["lengths"])
            if self.replayed:
                source = self.replayed.room(part, len(rows), settings)
            elif source is None:
                source = part if len(indices) == 1 == len(rows) else part.blank(len(rows), part.tokens.shape[1])
            if source is not part:
                source.fill(indices, part)
        assert source is not None
        if self.replayed:
            return self.replayed(source, settings, minimums)
        return search(self.model, source, settings, minimums)
