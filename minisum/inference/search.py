"""Beam search for every encoder-decoder, over a batch of documents. It gives the tokens that transformers' gives.

A hypothesis's score is the sum of its tokens' log-probabilities. At each step the best 2K continuations are drawn.
Those among the first K that end there go to a pool of finished hypotheses, scored by sum / length^penalty, and the
best K that do not end are the next beams. Lengths count the start token. One beam is greedy search.

A step changes its tensors in place, keeps their shapes and reads nothing back to the host, so that a GPU can replay it.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from minisum.models.cache import BeamCache, Source
from minisum.models.decoder import EncoderDecoder

NEVER = -1e9  # the score of an empty place; finite, so that it still beats a banned token
CUT_SHORT = -1e3  # below any real score, and above NEVER


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The names and meanings are those of generation_config.json."""

    decoder_start_token_id: int
    eos_token_id: int
    forced_bos_token_id: int | None = None
    forced_eos_token_id: int | None = None
    num_beams: int = 1
    min_length: int = 0
    max_length: int = 128
    length_penalty: float = 1.0  # larger favours longer
    no_repeat_ngram_size: int = 0
    early_stopping: bool | str = False  # True, False or "never": see `is_done`
    lines: int = 0  # if set, the exact number of lines; each begins with the start token. transformers has no such key


class BeamSearch:
    def __init__(self, model: EncoderDecoder, source: Source, settings: SearchSettings) -> None:
        self.model, self.source, self.settings = model, source, settings
        documents, beams, length = len(source.tokens), settings.num_beams, settings.max_length
        self.cache = BeamCache(source, len(model.decoder), beams, length - 1)
        with source.tokens.device:
            self.tokens = torch.empty(documents, beams, length, dtype=torch.long)
            self.scores = torch.empty(documents, beams)
            self.pool = torch.empty(documents, beams)  # the scores of the best K finished hypotheses, best first
            self.best = torch.empty(documents, length, dtype=torch.long)  # the tokens of the very best
            self.best_length = torch.empty(documents, dtype=torch.long)
            self.min_lengths = torch.empty(documents, dtype=torch.long)
            self.done = torch.empty(documents, dtype=torch.bool)
            self.places = torch.arange(length)

    def begin(self, min_lengths: list[int]) -> None:
        """Start on the documents in `source`. Rows beyond `min_lengths` are spare, and done from the start."""
        self.cache.clear()
        self.tokens.fill_(self.settings.decoder_start_token_id)
        self.scores.fill_(NEVER)[:, 0] = 0  # the beams start alike, so only one may be continued
        self.pool.fill_(NEVER)
        self.best.zero_()
        self.best_length.zero_()
        self.min_lengths.zero_()[: len(min_lengths)] = torch.tensor(min_lengths)
        self.done.fill_(True)[: len(min_lengths)] = False

    def step(self) -> None:
        settings, beams = self.settings, self.settings.num_beams
        length = self.cache.step + 1  # so far
        newest = self.tokens.index_select(2, self.cache.step[None]).squeeze(2)
        log_probs = self.constrain(self.model.next_log_probs(newest, self.source, self.cache), length)  # (B, K, V)

        gains, offers = self.offer(log_probs, length)  # (B, K, 2K)
        scores, choices = (self.scores[..., None] + gains).flatten(1).topk(2 * beams)  # (B, 2K)
        parents, tokens = choices // offers.shape[2], offers.flatten(1).gather(1, choices)
        candidates = self.tokens.take_along_dim(parents[..., None], dim=1)  # (B, 2K, T)
        candidates.index_copy_(2, length[None], tokens[..., None])
        ends = (tokens == settings.eos_token_id) | (length + 1 == settings.max_length)

        finishing = ends[:, :beams] & ~self.done[:, None]
        finished = torch.where(finishing, scores[:, :beams] / length ** float(settings.length_penalty), NEVER)
        if settings.lines:  # one that the limit cut in the middle of a line wins only if none has ended by itself
            finished = finished + CUT_SHORT * (length + 1 == settings.max_length)
        top, winner = finished.max(dim=1)
        improved = top > self.pool[:, 0]
        winners = candidates.take_along_dim(winner[:, None, None], dim=1).squeeze(1)
        self.best.copy_(torch.where(improved[:, None], winners, self.best))
        self.best_length.copy_(torch.where(improved, length + 1, self.best_length))
        self.pool.copy_(torch.cat([self.pool, finished], dim=1).topk(beams).values)

        scores, kept = (scores + ends * NEVER).topk(beams)
        self.scores.copy_(scores)
        self.tokens.copy_(candidates.take_along_dim(kept[..., None], dim=1))
        self.done |= self.is_done(length)
        self.cache.follow(parents.gather(1, kept))

    def constrain(self, log_probs: Tensor, length: Tensor) -> Tensor:
        """Ban repeats and early ends."""
        settings, n = self.settings, self.settings.no_repeat_ngram_size
        if 0 < n <= settings.max_length:
            ngrams = self.tokens.unfold(2, n, 1)  # (B, K, T - n + 1, n)
            tail = self.tokens.index_select(2, (length - n + 1 + self.places[: n - 1]).clamp(min=0))  # (B, K, n - 1)
            repeats = (ngrams[..., :-1] == tail[:, :, None]).all(dim=3) & (self.places[n - 1 :] < length)
            log_probs.scatter_add_(2, ngrams[..., -1], torch.where(repeats, -math.inf, 0.0))
        if settings.lines:
            self.count_lines(log_probs, length)
        log_probs[..., settings.eos_token_id].masked_fill_((length < self.min_lengths)[:, None], -math.inf)
        return log_probs

    def offer(self, log_probs: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """Each beam's likeliest next tokens. A forced first or last token overrides a ban, and costs nothing."""
        settings = self.settings
        gains, offers = log_probs.topk(min(2 * settings.num_beams, log_probs.shape[2]))
        for token, when in ((settings.forced_bos_token_id, 1), (settings.forced_eos_token_id, settings.max_length - 1)):
            if token is not None:
                gains.masked_fill_(length == when, -math.inf)[..., 0].masked_fill_(length == when, 0.0)
                offers[..., 0].masked_fill_(length == when, token)
        return gains, offers

    def count_lines(self, log_probs: Tensor, length: Tensor) -> None:
        """The model says where a line ends, by either marker. The count says whether another follows."""
        start, end = self.settings.decoder_start_token_id, self.settings.eos_token_id
        starts = (self.tokens == start) & (self.places < length)  # (B, K, T)
        is_last = starts.sum(dim=2) >= self.settings.lines
        is_empty = (starts & (self.places == length - 1)).any(dim=2)
        must_go_on = ~is_last & (self.min_lengths >= self.settings.min_length)[:, None]  # not after a short source
        either = torch.logaddexp(log_probs[..., start], log_probs[..., end])
        for token, required, banned in ((start, must_go_on, is_last), (end, is_last, must_go_on)):
            allowed = either.where(required, log_probs[..., token])
            log_probs[..., token] = allowed.masked_fill(banned | is_empty, -math.inf)

    def is_done(self, length: Tensor) -> Tensor:
        """(B,): whether the pool is full and, unless stopping early, no beam looks able to enter it."""
        settings, worst = self.settings, self.pool[:, -1]
        if settings.early_stopping is True or settings.num_beams == 1:
            return worst > NEVER
        hopeful = settings.early_stopping == "never" and settings.length_penalty > 0
        reach = settings.max_length - 1 if hopeful else length
        return (worst > NEVER) & (self.scores[:, 0] / reach ** float(settings.length_penalty) <= worst)

    def results(self) -> list[list[int]]:
        return [tokens[:length] for tokens, length in zip(self.best.tolist(), self.best_length.tolist())]

    def keep(self, rows: list[int]) -> None:
        """Go on with these documents alone. Only those that change place are copied."""
        own = [self.tokens, self.scores, self.pool, self.best, self.best_length, self.min_lengths, self.done]
        for tensor in own + self.cache.tensors() + self.source.tensors():
            for place, row in enumerate(rows):
                if place != row:
                    tensor[place] = tensor[row]
            tensor.set_(tensor[: len(rows)])  # type: ignore[call-overload]


@torch.inference_mode()
def search(model: EncoderDecoder, source: Source, settings: SearchSettings, min_lengths: list[int]) -> list[list[int]]:
    """Each document's best hypothesis, from its start token to its end token. Uses up `source`."""
    state = BeamSearch(model, source, settings)
    state.begin(min_lengths)
    documents = list(range(len(min_lengths)))  # of each row
    results: dict[int, list[int]] = {}
    look_every = 1 if source.tokens.is_cpu else 8  # a look makes a GPU wait
    for step in range(1, settings.max_length):
        state.cache.horizon = step
        state.step()
        if step % look_every == 0 and any(done := state.done.tolist()):
            results.update(zip(documents, state.results()))
            alive = [row for row, is_done in enumerate(done) if not is_done]
            rows = [alive.pop() if done[row] else row for row in range(len(alive))]  # the last ones fill the gaps
            state.keep(rows)
            documents = [documents[row] for row in rows]
            if not documents:
                break
    results.update(zip(documents, state.results()))
    return [results[document] for document in range(len(min_lengths))]
