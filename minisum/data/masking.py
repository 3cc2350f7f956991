"""BERT's pretraining examples (Devlin et al. 2019, section 3.1): sentence pairs, and masked words in them."""

from collections.abc import Callable, Iterator
from itertools import chain
from random import Random

from minisum.data.ids import pack
from minisum.tokenizer import Tokenizer

FOLLOWS, RANDOM = 0, 1  # a pair's label, as in the published weights
Sentences = list[list[int]]


def sentence_pairs(
    sentences: Sentences, other_document: Callable[[], Sentences], room: int, rng: Random
) -> Iterator[tuple[list[int], list[int], int]]:
    """(first, second, label) over a whole document, each pair of about `room` tokens. Half of the pairs are true.

    A run of sentences is cut in two. For a false pair the second part comes from another document, and the sentences
    that it displaced begin the next run. The original makes every one-sentence run a false pair, so that more than
    half are false; here such a sentence is cut in two instead.
    """
    lengths, start = [len(ids) for ids in sentences], 0
    while start < len(sentences):
        run = sentences[start : start + next(pack(lengths[start : start + room], room)).stop]
        parts = run if len(run) > 1 else [[id] for id in run[0][:room]]
        if len(parts) < 2:
            start += 1
            continue
        cut = rng.randrange(1, len(parts))
        first, second = list(chain(*parts[:cut])), list(chain(*parts[cut:]))
        if rng.random() < 0.5:
            yield first, second, FOLLOWS
            start += len(run)
        else:
            other = other_document()
            begin = rng.randrange(len(other))
            yield first, _about(len(second), other[begin:] + other[:begin]), RANDOM
            start += min(cut, len(run))


def _about(length: int, sentences: Sentences) -> list[int]:
    """The first sentences that come nearest to `length` tokens, so that a false pair has the shape of a true one."""
    ids = list(sentences[0])
    for sentence in sentences[1:]:
        if len(ids) + len(sentence) / 2 > length:
            break
        ids += sentence
    return ids


def mask_words(
    tokens: list[int], tokenizer: Tokenizer, rng: Random, share: float = 0.15, whole_words: bool = False
) -> tuple[list[int], list[int]]:
    """The tokens with some hidden, and the places to predict. Of those, 80% are [MASK], 10% random and 10% as before.

    Fine-tuning never sees [MASK], so the model must not learn to think hard only where there is one.
    """
    words: list[list[int]] = []
    for place, id in enumerate(tokens):
        if id in (tokenizer.start_id, tokenizer.end_id):
            continue
        if whole_words and words and words[-1][-1] == place - 1 and not tokenizer.starts_word(id):
            words[-1].append(place)
        else:
            words.append([place])
    rng.shuffle(words)
    budget = max(round(share * len(tokens)), 1)
    places: list[int] = []
    for word in words:
        if len(places) >= budget:
            break
        if len(places) + len(word) <= budget or not places:
            places += word

    masked = list(tokens)
    for place in places:
        draw = rng.random()
        if draw < 0.8:
            masked[place] = tokenizer.mask_id
        elif draw < 0.9:
            masked[place] = rng.randrange(len(tokenizer))
    return masked, sorted(places)
