"""BART's five ways to damage a text (Lewis et al. 2020, section 2.2). The model learns by undoing them.

    text       A B C . D E .
    mask       A _ C . _ E .
    delete     A C . E .
    infill     A _ . D _ E .        B C became one mask, and so did nothing at all
    shuffle    D E . A B C .
    rotate     C . D E . A B

Each is a pure function of ids and a random generator. The unit is the token, as in the paper. fairseq counts words,
which byte-level BPE cannot find in Japanese, and lets spans overlap, so that it hides less than its stated share.
"""

import math
from collections.abc import Collection
from itertools import chain
from random import Random

NOISES = ("mask", "delete", "infill", "shuffle", "rotate")


def mask_tokens(ids: list[int], mask_id: int, share: float, rng: Random) -> list[int]:
    chosen = set(rng.sample(range(len(ids)), round(share * len(ids))))
    return [mask_id if place in chosen else id for place, id in enumerate(ids)]


def delete_tokens(ids: list[int], share: float, rng: Random) -> list[int]:
    """Unlike masking, this leaves the model to find where something is missing."""
    chosen = set(rng.sample(range(len(ids)), round(share * len(ids))))
    return [id for place, id in enumerate(ids) if place not in chosen]


def infill_spans(ids: list[int], mask_id: int, share: float, rng: Random, mean_length: float = 3.0) -> list[int]:
    """Each span, even an empty one, becomes one mask, so the model must also guess how much is missing."""
    budget = round(share * len(ids))
    spans: list[int | None] = []
    left = budget
    while left:
        spans.append(length := min(poisson(mean_length, rng), left))
        left -= length
    layout = spans + [None] * (len(ids) - budget)  # the spans' lengths, among the tokens that stay
    rng.shuffle(layout)
    noised, place = [], 0
    for span in layout:
        noised.append(ids[place] if span is None else mask_id)
        place += 1 if span is None else span
    return noised


def shuffle_sentences(sentences: list[list[int]], rng: Random) -> list[list[int]]:
    return rng.sample(sentences, len(sentences))


def rotate_document(ids: list[int], rng: Random) -> list[int]:
    """Begin at a random token, so the model must find the true start."""
    start = rng.randrange(len(ids)) if ids else 0
    return ids[start:] + ids[:start]


def add_noise(
    sentences: list[list[int]], noises: Collection[str], mask_id: int, share: float, rng: Random
) -> list[int]:
    """Any of the five together. Those that hide tokens divide `share` among them."""
    share /= max(sum(noise in noises for noise in ("mask", "delete", "infill")), 1)
    ids = list(chain(*(shuffle_sentences(sentences, rng) if "shuffle" in noises else sentences)))
    if "delete" in noises:
        ids = delete_tokens(ids, share, rng)
    if "infill" in noises:
        ids = infill_spans(ids, mask_id, share, rng)
    if "mask" in noises:
        ids = mask_tokens(ids, mask_id, share, rng)
    return rotate_document(ids, rng) if "rotate" in noises else ids


def poisson(mean: float, rng: Random) -> int:
    """How many uniform draws can be multiplied together before the product falls under e^-mean."""
    count, product, floor = 0, rng.random(), math.exp(-mean)
    while product > floor:
        count, product = count + 1, product * rng.random()
    return count
