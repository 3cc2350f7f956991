"""What can be told of a sentence by counting: its place, its length, and how its words recur in the document.

These are the old signs of an important sentence (Luhn 1958; Edmundson 1969). An encoder needs far more than a few
thousand documents to rediscover them, and from inside one window it cannot see the rest of the document at all.
"""

import math
from collections import Counter
from itertools import chain, pairwise

CUES = 10
SCALE = 100  # each cue is a whole number from 0 to this


def cues(sentences: list[list[str]]) -> list[int]:
    """CUES numbers for each sentence, end to end. A sentence is a list of words."""
    pairs = [list(pairwise(words)) for words in sentences]
    with_word = Counter(chain.from_iterable(map(set, sentences)))
    repeated = {word for word, count in with_word.items() if count > 1}
    repeated_pairs = {pair for pair, count in Counter(chain.from_iterable(map(set, pairs))).items() if count > 1}
    # A word of three bytes or fewer, such as "the" or の, recurs whatever the document is about.
    weight = dict.fromkeys(with_word, 0.0) | {w: math.log(with_word[w]) for w in repeated if len(w.encode()) > 3}

    values: list[float] = []
    earlier: set[str] = set()
    for place, words in enumerate(sentences):
        length = max(len(words), 1)
        recurring, old = sum(map(repeated.__contains__, words)), sum(map(earlier.__contains__, words))
        values += [
            place == 0,
            math.log(place + 1, 100),
            place / len(sentences),
            math.log(len(sentences), 100),
            math.log(length, 100),
            recurring / length,  # words that another sentence has too
            old / length,  # ...an earlier one
            (recurring - old) / length,  # ...only a later one: what this sentence introduces
            sum(map(repeated_pairs.__contains__, pairs[place])) / length,
            sum(map(weight.__getitem__, words)) / length / 1.5,
        ]
        earlier.update(words)
    return [round(SCALE * value) if value < 1 else SCALE for value in values]
