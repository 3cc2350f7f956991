"""The sentences that an extractive model is taught to pick (Liu and Lapata 2019, section 4.2).

Summaries are written in their authors' own words, so the labels are made greedily: keep adding the sentence that most
raises ROUGE-1 + ROUGE-2 against the summary. As in BertSum's code, n-grams are counted as sets. Unlike there, words are
stemmed, may be in any script, and every sentence is a candidate.
"""

from collections.abc import Hashable, Iterable
from itertools import chain, pairwise

from minisum.text.rouge import f1
from minisum.text.words import words_of_each

FEW_WORDS = 8  # a shorter sentence counts as this long, or a caption of two lucky words would score best


def oracle(sentences: list[str], summary: str, count: int = 3) -> list[int]:
    """At most `count` indices, in document order: fewer when no further sentence helps."""
    wanted, *given = words_of_each([summary, *sentences])
    return greedy_picks(given, wanted, count)


def greedy_picks(given: list[list[str]], wanted: list[str], count: int) -> list[int]:
    unigrams = _Overlap(wanted, given)
    bigrams = _Overlap(pairwise(wanted), map(pairwise, given))

    chosen: list[int] = []
    best = 0.0
    while len(chosen) < count:
        scores = [one + two for one, two in zip(unigrams.scores(), bigrams.scores())]
        if max(scores, default=0.0) <= best:
            break
        best = max(scores)
        chosen.append(scores.index(best))
        unigrams.choose(chosen[-1])
        bigrams.choose(chosen[-1])
    return sorted(chosen)


def overlaps(given: list[list[str]], wanted: list[str]) -> list[float]:
    """For each sentence, the share of its words and word pairs that the summary has too, each counted once."""
    grams = {*wanted, *pairwise(wanted)}
    return [len(grams.intersection(chain(each, pairwise(each)))) / (2 * max(len(each), FEW_WORDS)) for each in given]


class _Overlap:
    """How the n-grams of the sentences chosen so far overlap the summary's, for one n."""

    def __init__(self, summary: Iterable[Hashable], sentences: Iterable[Iterable[Hashable]]) -> None:
        self.wanted = set(summary)
        self.unseen = [set(sentence) for sentence in sentences]  # what each sentence would add
        self.shared = self.given = 0

    def scores(self) -> list[float]:
        """For each sentence, the F1 if it were chosen next."""
        wanted = self.wanted
        return [f1(self.shared + len(new & wanted), len(wanted), self.given + len(new)) for new in self.unseen]

    def choose(self, index: int) -> None:
        added = self.unseen[index].copy()
        self.shared += len(added & self.wanted)
        self.given += len(added)
        for new in self.unseen:
            new -= new & added
