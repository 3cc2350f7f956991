from collections import Counter
from itertools import chain, groupby
from random import Random
from statistics import fmean, variance

import pytest

from minisum.data.masking import FOLLOWS, mask_words, sentence_pairs
from minisum.data.noise import (
    NOISES,
    add_noise,
    delete_tokens,
    infill_spans,
    mask_tokens,
    poisson,
    rotate_document,
    shuffle_sentences,
)

MASK = -1
IDS = list(range(200))


def test_masking_is_15_percent_and_then_80_10_10(vocabulary):
    rng, fates = Random(0), Counter()
    tokens = [vocabulary.start_id, *range(100, 149), vocabulary.end_id, *range(200, 248), vocabulary.end_id]
    for _ in range(1000):
        masked, places = mask_words(tokens, vocabulary, rng)
        assert len(set(places)) == 15 and not {0, 50, 99} & set(places)
        assert all(masked[place] == tokens[place] for place in range(100) if place not in places)
        fates.update("mask" if masked[p] == vocabulary.mask_id else masked[p] == tokens[p] for p in places)
    assert [fates[fate] / 15000 for fate in ("mask", True, False)] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)


def test_whole_words_are_chosen_whole(vocabulary, stories):
    tokens = [vocabulary.start_id, *vocabulary.encode(stories[0]["text"]), vocabulary.end_id]
    inner = [place for place, id in enumerate(tokens) if not vocabulary.starts_word(id)]
    assert inner
    for seed in range(30):
        _, places = mask_words(tokens, vocabulary, Random(seed), whole_words=True)
        assert all((place in places) == (place - 1 in places) for place in inner)


def test_half_of_the_pairs_are_true_and_their_length_does_not_tell_which():
    rng, lengths = Random(0), {0: [], 1: []}

    def document(first_id):
        ids = iter(range(first_id, first_id + 1000))
        return [[next(ids) for _ in range(rng.randint(3, 30))] for _ in range(30)]

    for _ in range(300):
        sentences, used = document(0), []
        for first, second, label in sentence_pairs(sentences, lambda: document(5000), 100, rng):
            assert (second[0] == first[-1] + 1) if label == FOLLOWS else (second[0] >= 5000)
            used += first + second * (label == FOLLOWS)
            lengths[label].append(len(second))
        assert used == list(range(len(used))) and len(used) > sentences[-1][0]
    assert len(lengths[0]) / sum(map(len, lengths.values())) == pytest.approx(0.5, abs=0.03)
    assert fmean(lengths[0]) == pytest.approx(fmean(lengths[1]), rel=0.1)


def test_masking_keeps_places_and_deletion_keeps_order():
    masked, deleted = mask_tokens(IDS, MASK, 0.3, Random(0)), delete_tokens(IDS, 0.3, Random(0))
    assert masked.count(MASK) == 60 and all(id in (place, MASK) for place, id in enumerate(masked))
    assert len(deleted) == 140 and deleted == sorted(set(deleted))


def test_poisson_has_its_mean_and_variance():
    rng = Random(0)
    draws = [poisson(3, rng) for _ in range(20000)]
    assert (fmean(draws), variance(draws)) == pytest.approx((3, 3), abs=0.1)


def test_infilling_hides_its_share_in_poisson_spans_some_of_them_empty():
    ids, spans = list(range(60000)), []
    noised = infill_spans(ids, MASK, 0.3, Random(0))
    kept = [id for id in noised if id != MASK]
    assert len(kept) == 42000 and kept == sorted(kept)
    for before, mask, after in zip(noised, noised[1:], noised[2:]):
        if mask == MASK and MASK not in (before, after):
            spans.append(after - before - 1)
    assert fmean(spans) == pytest.approx(3, abs=0.1)
    assert spans.count(0) / len(spans) == pytest.approx(0.05, abs=0.012)  # e^-3


def test_shuffling_keeps_sentences_whole_and_rotation_keeps_the_cycle():
    sentences = [[number] * 3 for number in range(10)]
    shuffled = shuffle_sentences(sentences, Random(0))
    assert shuffled != sentences and sorted(shuffled) == sentences
    rotated = rotate_document(IDS, Random(0))
    assert rotated[0] and rotated == IDS[rotated[0] :] + IDS[: rotated[0]]


@pytest.mark.parametrize("noises", [*([name] for name in NOISES), NOISES])
def test_every_noise_is_pure_and_does_something(noises):
    sentences = [list(group) for _, group in groupby(IDS, lambda id: id // 20)]
    noised = add_noise(sentences, noises, MASK, 0.3, Random(1))
    assert noised != IDS and noised == add_noise(sentences, noises, MASK, 0.3, Random(1))
    assert list(chain(*sentences)) == IDS
    assert add_noise([[]], noises, MASK, 0.3, Random(1)) == []
