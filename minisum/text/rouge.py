"""ROUGE-1, ROUGE-2 and summary-level ROUGE-L (Lin 2004, sections 2 and 3.2), as rouge-score computes them.

Each is the F1 of a count of words or word pairs that the candidate shares with the reference. rougeLsum is the
"ROUGE-L" of the BertSum and BART papers. Two things depart from rouge-score: words in any script count (see words.py),
and a summary written on one line is split into sentences, where rouge-score would take it for a single one.
"""

from collections import Counter
from itertools import chain, pairwise

from minisum.text.language import is_japanese
from minisum.text.sentences import split_sentences
from minisum.text.words import words


def rouge(reference: str, candidate: str) -> dict[str, float]:
    """F1 from 0 to 1, under the keys rouge1, rouge2 and rougeLsum."""
    japanese = is_japanese(f"{reference}\n{candidate}")
    reference_lines, candidate_lines = _lines(reference, japanese), _lines(candidate, japanese)
    wanted, given = list(chain.from_iterable(reference_lines)), list(chain.from_iterable(candidate_lines))
    given_words, given_pairs = Counter(given), Counter(pairwise(given))
    in_order = Counter(chain.from_iterable(_union_lcs(line, candidate_lines) for line in reference_lines))
    return {
        "rouge1": f1(_shared(Counter(wanted), given_words), len(wanted), len(given)),
        "rouge2": f1(_shared(Counter(pairwise(wanted)), given_pairs), len(wanted) - 1, len(given) - 1),
        "rougeLsum": f1(_shared(in_order, given_words), len(wanted), len(given)),
    }


def f1(shared: int, wanted: int, given: int) -> float:
    """2PR / (P + R), with precision P = shared / given and recall R = shared / wanted."""
    return 2 * shared / (wanted + given) if shared else 0.0


def _lines(text: str, japanese: bool) -> list[list[str]]:
    return [words(line, japanese) for line in (text.split("\n") if "\n" in text else split_sentences(text))]


def _shared(first: Counter, second: Counter) -> int:
    return sum(min(first[gram], second[gram]) for gram in first.keys() & second.keys())


def _union_lcs(sentence: list[str], candidates: list[list[str]]) -> list[str]:
    """The words of a reference sentence that are in its longest common subsequence with any candidate sentence.

    Let L[i][j] be the LCS length of the sentence's first i words and the candidate's first j. Down a column, L rises
    by 0 or 1 a row, so a column fits in one integer, with bit i set where L[i + 1][j] = L[i][j]. One addition then
    makes the next column: its carries move each rise up to the earliest match that can take it.
    """
    places: dict[str, int] = {}  # bit i is set where sentence[i] is the word
    for i, word in enumerate(sentence):
        places[word] = places.get(word, 0) | 1 << i
    every_row = (1 << len(sentence)) - 1

    union = 0
    for candidate in candidates:
        flat, columns = every_row, []
        for word in candidate:
            matches = places.get(word, 0)
            if matches:
                taken = flat & matches
                flat = ((flat + taken) | (flat - taken)) & every_row
            columns.append((matches, flat))

        # Walk back from the corner. Each column is left at the last row that matches or rises, which picks the same
        # subsequence as rouge-score where several are longest.
        rows = every_row
        for matches, flat in reversed(columns):
            exits = (matches | ~flat) & rows
            if not exits:
                break
            row = 1 << exits.bit_length() - 1
            union |= row & matches
            rows = row - 1 if row & matches else 2 * row - 1
    return [word for i, word in enumerate(sentence) if union >> i & 1]
