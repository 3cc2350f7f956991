import gzip
import json
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer

from minisum.text.rouge import rouge
from minisum.text.sentences import split_sentences
from minisum.text.words import words

SCORER = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)
reference_words = DefaultTokenizer(use_stemmer=True).tokenize


def assert_agrees(reference, candidate):
    expected = {name: score.fmeasure for name, score in SCORER.score(reference, candidate).items()}
    assert rouge(reference, candidate) == pytest.approx(expected, abs=1e-12), (reference, candidate)


def test_worked_example():
    # Of 5 and 10 words, a b c e are shared; of 4 and 9 pairs, "a b". The two subsequences are a b and a c e.
    scores = rouge("a b c d e", "a b f g h\na c h i e")
    assert scores == pytest.approx({"rouge1": 8 / 15, "rouge2": 2 / 13, "rougeLsum": 8 / 15})


def test_the_order_of_sentences_does_not_matter_to_lsum():
    expected = pytest.approx({"rouge1": 1, "rouge2": 0.8, "rougeLsum": 1})
    assert rouge("the cat sat\nthe dog ran", "the dog ran\nthe cat sat") == expected
    assert rouge("the cat sat. the dog ran.", "the dog ran. the cat sat.") == expected


def test_an_empty_side_scores_nothing():
    assert rouge("", "rain") == rouge("rain", "...") == rouge("", "") == {"rouge1": 0, "rouge2": 0, "rougeLsum": 0}


def test_agrees_with_rouge_score_where_subsequences_tie():
    rng = random.Random(0)
    for _ in range(1500):
        parts = [*"abcdef"[: rng.randint(2, 6)] * 3, "\n"]
        assert_agrees(*(" ".join(rng.choices(parts, k=rng.randrange(30))) + "\n" for _ in range(2)))


def test_stems_agree_with_rouge_score():
    roots = "r t sk d by ag hop fil fall fizz troubl siz rat geo gener sens adop control say yy box n3 inn proc"
    endings = (
        "s es ies sses ss ied eed ed ing y e l ational tional enci anci izer bli alli ally entli eli ousli ization "
        "ation ator alism iveness fulness ousness aliti iviti biliti fulli logi logy icate ative alize iciti ical ful "
        "ness al ance ence er ic able ible ant ement ment ent ion sion ou ism ate iti ous ive ize"
    )
    rng = random.Random(0)
    text = "skies dying lying tying news howe innings outings cannings exceed succeed "
    text += " ".join(
        rng.choice(["", *roots.split()]) + "".join(rng.choices(endings.split(), k=rng.randint(1, 3)))
        for _ in range(20_000)
    )
    assert words(text) == reference_words(text)


def test_symbols_are_dropped_as_in_rouge_score():
    text = "“Acme™” didn’t—pay £3½m… or €5 for 20m² at 4℃ ❤️ No_1 co\u00adop №7 a=\u0338b"
    assert words(text) == reference_words(text)


def test_other_scripts_count():
    assert words("東京は、晴れ。") == ["東京", "は", "晴れ"]
    assert words("北京下雨，3天。") == ["北", "京", "下", "雨", "3", "天"]
    assert words("서울에 비가 온다.") == ["서울에", "비가", "온다"]
    assert words("Поезд, हिन्दी!") == ["поезд", "हिन्दी"]
    assert rouge("東京は晴れ", "東京は晴れ") == {"rouge1": 1, "rouge2": 1, "rougeLsum": 1}
    assert rouge("東京で3人", "大阪は3月")["rouge1"] < 0.5


def test_the_form_of_a_character_does_not_matter():
    for text in ("café crème", "서울에 비가", "ガラスが割れた"):
        assert words(unicodedata.normalize("NFD", text)) == words(text)
    assert words("Ｒｕｎｎｉｎｇ ２４") == ["run", "24"]
    assert words("ｶﾞﾗｽが割れた") == words("ガラスが割れた")


def test_kanji_alone_are_split_like_the_japanese_beside_them():
    assert rouge("首相が辞任", "首相辞任")["rouge1"] == pytest.approx(2 * 2 / (3 + 2))


def test_english_needs_neither_mecab_nor_torch():
    code = (
        "import sys; from minisum.text.rouge import rouge; rouge('The “café” by the station is called ゆ.', 'Shut.');"
        "assert not {'fugashi', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-X", "utf8", "-c", code], check=True, cwd=Path(__file__).parent.parent)


def test_agrees_with_rouge_score_on_news(material):
    compared = 0
    with gzip.open(material / "data" / "cnn" / "valid.jsonl.gz") as lines:
        for record in map(json.loads, lines):
            pair = record["summary"] + "\n", "\n".join(split_sentences(record["text"])[:3]) + "\n"
            if all(character.isascii() for character in "".join(pair) if character.isalpha()):
                assert_agrees(*pair)
                compared += 1
    assert compared > 900
