import random
from itertools import pairwise

from minisum.text.oracle import oracle
from minisum.text.selection import select


def test_oracle_worked_example():
    # Sentence 2 scores 6/8 + 4/6, and adding sentence 0 makes it 1 + 6/7. Any third would only add wrong words.
    sentences = ["Roads shut.", "The mayor spoke.", "The dam failed.", "The dam is old."]
    assert oracle(sentences, "The dam failed\nRoads shut") == [0, 2]
    assert oracle(sentences, "The dam failed\nRoads shut", count=1) == [2]


def test_oracle_picks_nothing_when_nothing_is_shared():
    assert oracle(["Rain fell."], "Shares rose") == oracle(["Rain fell."], "") == oracle([], "Rain") == []


def test_oracle_reads_japanese_with_a_headline_in_kanji():
    assert oracle(["電車は止まった。", "台風上陸", "学校は休みだ。"], "台風が上陸", count=1) == [1]


def test_oracle_agrees_with_the_definition():
    def score(selection, summary):
        total = 0
        for grams in (set, lambda text: set(pairwise(text))):
            wanted, given = grams(summary), set().union(*map(grams, selection))
            total += 2 * len(wanted & given) / max(len(wanted) + len(given), 1)
        return total

    rng = random.Random(0)
    for _ in range(300):
        summary, *sentences = (rng.choices("abcdefghijkl", k=rng.randrange(12)) for _ in range(9))
        chosen = []
        for _ in range(3):
            so_far = [sentences[index] for index in chosen]
            scores = [score([*so_far, sentence], summary) for sentence in sentences]
            if max(scores) > score(so_far, summary):
                chosen.append(scores.index(max(scores)))
        assert oracle([" ".join(sentence) for sentence in sentences], " ".join(summary)) == sorted(chosen)


SENTENCES = ["Crews came.", "The old dam failed.", "Roads shut.", "Rain broke the old dam."]
SCORES = [0.1, 0.8, 0.2, 0.9]


def test_select_blocks_a_repeated_trigram():
    assert select(SENTENCES, SCORES, 2) == [2, 3]
    assert select(SENTENCES, SCORES, 2, block_trigrams=False) == [1, 3]
    assert select(["台風が九州に上陸した。", "昨夜、台風が九州へ上陸。", "電車は止まった。"], [3, 2, 1], 2) == [0, 2]
    assert select(["雨が降っている。", "店が閉まっている。", "電車は動く。"], [3, 2, 1], 2) == [
        0,
        1,
    ]  # endings are no repeat


def test_select_makes_up_the_count_with_blocked_sentences():
    assert select(SENTENCES, SCORES, 3) == [0, 2, 3]
    assert select(SENTENCES, SCORES, 50) == [0, 1, 2, 3]


def test_select_never_repeats_a_sentence():
    sentences = ["Lift broken.", "Lift\nbroken.", "Lift broken.", "Repair on Wednesday."]
    assert select(sentences, [1, 1, 1, 0], 3) == select(sentences, [1, 1, 1, 0], 3, block_trigrams=False) == [0, 3]


def test_select_takes_a_wordless_sentence_only_as_a_last_resort():
    assert select(["***", "Ok."], [1, 0], 2) == [1]
    assert select(["***", "?!"], [0, 1], 1) == [1]
    assert select([], [], 3) == []
