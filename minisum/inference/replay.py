"""The search's step as a CUDA graph. Launching its hundreds of small kernels one by one takes longer than they run.

A graph is bound to the addresses and shapes of its tensors. So there is one search for each of a few batch sizes, with
room for the longest source, and documents are copied into it. The step is the one in search.py.
"""

from collections.abc import Callable

import torch

from minisum.fast.graphs import capture
from minisum.inference.search import BeamSearch, SearchSettings
from minisum.models.cache import Source
from minisum.models.decoder import EncoderDecoder

BATCH_SIZES = (1, 8, 32)
LOOK_EVERY = 8  # steps between looks at whether all are done, each of which makes the host wait


class ReplayedSearch:
    def __init__(self, model: EncoderDecoder, max_tokens: int) -> None:
        self.model, self.max_tokens = model, max_tokens
        self.captured: dict[tuple[int, SearchSettings], tuple[BeamSearch, Callable[[], None]]] = {}

    def room(self, like: Source, documents: int, settings: SearchSettings) -> Source:
        """The source that this many documents are to be copied into."""
        return self._search(like, documents, settings)[0].source

    @torch.inference_mode()
    def __call__(self, source: Source, settings: SearchSettings, min_lengths: list[int]) -> list[list[int]]:
        state, replay = self._search(source, len(min_lengths), settings)
        state.begin(min_lengths)
        for step in range(1, settings.max_length):
            replay()
            if step % LOOK_EVERY == 0 and state.done.all():
                break
        return state.results()[: len(min_lengths)]

    def _search(self, like: Source, documents: int, settings: SearchSettings) -> tuple[BeamSearch, Callable[[], None]]:
        key = next(size for size in BATCH_SIZES if size >= documents), settings
        if key not in self.captured:
            if len(self.captured) == 2 * len(BATCH_SIZES):  # the caller keeps changing the settings
                self.captured.clear()
            state = BeamSearch(self.model, like.blank(key[0], self.max_tokens), settings)
            self.captured[key] = state, capture(state.step, lambda: state.begin([0]), like.tokens.device)
        return self.captured[key]
