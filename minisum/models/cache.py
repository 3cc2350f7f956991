"""What a decoder keeps between the steps of a search, so that each step computes one new position and no more."""

from dataclasses import dataclass
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor

from minisum.models.attention import KeysValues

RECENT = 4  # tokens, for a decoder that copies phrases


@dataclass
class Source:
    """What a decoder reads of the documents. It is computed once, and all of a document's beams share it."""

    layers: list[KeysValues]  # one for each cross attention
    tokens: Tensor  # (B, S)
    mask: Tensor | None  # (B, 1, S)
    hidden: Tensor | None = None  # (B, S, D), for a decoder that copies

    def tensors(self) -> list[Tensor]:
        """Everything that has a row for each document."""
        held = [*chain.from_iterable(self.layers), self.tokens, self.hidden, self.mask]
        return [tensor for tensor in held if tensor is not None]

    def blank(self, documents: int, length: int) -> "Source":
        """Room for more documents like these, to `fill`."""

        def room(like: Tensor) -> Tensor:
            return like.new_zeros(documents, *like.shape[1:-2], length, like.shape[-1])

        tokens = self.tokens.new_zeros(documents, length)
        mask = torch.ones_like(tokens[:, None], dtype=torch.bool)
        hidden = None if self.hidden is None else room(self.hidden)
        return Source([(room(keys), room(values)) for keys, values in self.layers], tokens, mask, hidden)

    def fill(self, rows: list[int], part: "Source") -> None:
        assert self.mask is not None
        index = torch.tensor(rows, device=self.tokens.device)
        self.mask[index] = False
        self.mask[index, :, : part.tokens.shape[1]] = True  # unless the part has a mask, which is copied last
        for whole, piece in zip(self.tensors(), part.tensors()):
            corner: list[Tensor | slice] = [index, *map(slice, piece.shape[1:])]
            whole[tuple(corner)] = piece


class BeamCache:
    """The self-attention keys and values of every step so far, for K beams of B documents.

    Step t writes its K beams to slots tK .. tK + K - 1, and nothing is ever moved. When the search reorders the beams,
    only `ancestors` changes: the mask of the slots that each beam descends from.
    """

    def __init__(self, source: Source, layers: int, beams: int, steps: int) -> None:
        like, _ = source.layers[0]
        documents, heads, _, head_width = like.shape
        self.past = [like.new_zeros(documents, 2, heads, steps * beams, head_width) for _ in range(layers)]
        self.ancestors = like.new_zeros(documents, beams, steps * beams, dtype=torch.bool)
        self.recent = like.new_full((documents, beams, RECENT), -1, dtype=torch.long)  # each beam's last tokens
        self.step = like.new_zeros((), dtype=torch.long)
        self.beam = torch.arange(beams, device=like.device)
        self.horizon = steps  # attention reads the slots of this many steps; lower it to skip those not yet written

    def clear(self) -> None:
        self.step.zero_()
        self.ancestors.zero_()
        self.recent.fill_(-1)

    def begin_step(self) -> Tensor:
        """Give each beam its slot, and return what each may see: (B, K, horizon · K)."""
        self.slots = self.step * len(self.beam) + self.beam
        self.ancestors.scatter_(2, self.slots[:, None].expand(len(self.ancestors), -1, -1), True)
        return self.ancestors[..., : self.horizon * len(self.beam)]

    def remember(self, layer: int, new: KeysValues) -> KeysValues:
        past = self.past[layer].index_copy_(3, self.slots, torch.stack(new, dim=1))
        keys, values = past[..., : self.horizon * len(self.beam), :].unbind(dim=1)
        return keys, values

    def follow(self, parents: Tensor) -> None:
        """End the step: beam k of document b continues beam parents[b, k]."""
        for each in (self.ancestors, self.recent):
            each.copy_(each.take_along_dim(parents[..., None], dim=1))
        self.step += 1

    def tensors(self) -> list[Tensor]:
        return [*self.past, self.ancestors, self.recent]


def target_positions(tokens: Tensor, cache: BeamCache | None) -> Tensor:
    """0 .. T - 1 for whole targets. In a search, all beams stand at the same step."""
    return cache.step[None] if cache else torch.arange(tokens.shape[1], device=tokens.device)


def recent_tokens(tokens: Tensor, cache: BeamCache | None) -> Tensor:
    """(B, T or K, RECENT): the tokens that lead up to each one, and then itself; -1 before the start."""
    if cache:
        return cache.recent.copy_(torch.cat([cache.recent[..., 1:], tokens[..., None]], dim=2))
    return F.pad(tokens, (RECENT - 1, 0), value=-1).unfold(1, RECENT, 1)
