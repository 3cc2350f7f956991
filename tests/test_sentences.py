import json
import random
import textwrap
import time
from pathlib import Path

import pytest

from minisum.text.language import LANGUAGE_NAMES, language
from minisum.text.sentences import one_line, sentence_spans, split_sentences


def records(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


AWKWARD = {record["id"]: record for record in records(Path(__file__).parent / "data" / "awkward-documents.jsonl")}


@pytest.mark.parametrize("name", [name for name in AWKWARD if "sentences" in AWKWARD[name]])
def test_awkward_documents(name):
    assert split_sentences(AWKWARD[name]["text"]) == AWKWARD[name]["sentences"]


@pytest.mark.parametrize(
    "marked",  # ¦ stands where a sentence ends
    [
        "Dr. Ito spoke at 9 a.m. in Leeds.¦ The dam failed.¦ Crews came.¦ Roads shut.",
        "He quit.¦ The board met for six hours on Monday night.¦ Shares fell.",
        "the printer broke.¦ can you fix it?¦ it is approx. five years old",
        "Ask the sales rep.¦ She knows Rep. Orlin and J. A. Tarn.",
        'Flood warning .¦ "We left.¦ It was late, he said.¦ Nobody stayed.',
        '"Run!" she said.¦ They ran... and ran.¦ It worked.[2]¦ Great! 🎉',
        "1) Mix the flour¦ 2) Bake it",
        "<p>The gate shut.</p>¦<p>The dog left.</p>",
        "台風が上陸した。¦電車は止まった。¦学校は休みになった。",
        "彼は「行く。¦雨が降った。¦駅（東口。¦バスが来た。",
        "「橋が落ちた。」¦村は孤立した。¦「本当か？」と聞いた。¦なぜ？と思った。",
        "「朝から準備をしていました。雨で中止になって残念です」（主催者）¦来年も開く。",
        "本稿では手法を述べる．¦精度は３．５％上がった．",
        "他说：“下雨了。我们回家吧。”¦大家都走了！¦你呢？",
        "비가 왔다.¦길이 막혔다.¦ 버스는 늦었다.",
        "बारिश हुई।¦ सड़क बंद है।",
        # Line breaks that end a sentence.
        "the cat sat¦\nthe dog ran",
        "Council approves a new flood wall for the lane by the mill¦\nWork starts in spring, the mayor tells residents",
        "The wall is finished.¦\nWhat comes next¦\nThe council will plant trees along the whole length of the river.",
        "서울에 비가 온다¦\n내일은 맑겠다¦\n기온은 3.5도 오른다",
        "From: Maud Ketterly¦\nSubject: the padlock¦\n\nIt has come.",
        "Bring these:¦\n- a spade that is not\n  too heavy¦\n- gloves",
        "1.\nOpen the gate.¦\n\n```python\ngate.open()",
        # Line breaks that do not.
        "The parcel from the depot will be signed for on Monday by Mr.\nTarrow, who has the key.",
        "町の図書館は屋根を直すために来月から三か月ほど休館し、その間は本\nの返却を町役場で受け付ける。¦再開は秋になる。",
    ],
)
def test_marked_boundaries(marked):
    assert split_sentences(marked.replace("¦", "")) == [part.strip() for part in marked.split("¦")]


@pytest.mark.parametrize("width", [40, 60, 72, 80, 100])
def test_wrapping_changes_no_sentence(width):
    record = AWKWARD["abbreviations-and-decimals"]
    wrapped = textwrap.fill(record["text"], width)
    assert [one_line(sentence) for sentence in split_sentences(wrapped)] == record["sentences"]


def test_markdown_has_a_unit_for_each_heading_and_item_and_none_for_bare_markup():
    sentences = split_sentences(AWKWARD["markdown-and-bullets"]["text"])
    assert {"## Next steps", "- Bonfires are banned", "1. Maud Ketterly orders a new padlock."} <= set(sentences)
    assert all(any(map(str.isalpha, sentence)) for sentence in sentences)


def test_a_transcript_is_cut_between_words():
    text = AWKWARD["unpunctuated-transcript"]["text"]
    pieces = split_sentences(text)
    assert len(pieces) > 3
    assert " ".join(pieces) == text


def test_cutting_spares_a_url():
    url = "https://example.org/" + "a.b,c?" * 200
    for filler in ("and so on ", "それから"):
        assert any(url in piece for piece in split_sentences(filler * 100 + url + " " + filler * 100))


def test_a_text_with_no_words_is_not_lost():
    assert split_sentences(" ?! ") == ["?!"]


def test_no_letter_is_lost_or_invented():
    parts = [*"..!?。！．…「」（）“”()\"'\n\n\r\u2028\ufeff\0#|-•,   ", "Dr", "a", "The", "1", "2", "雨", "と", "다"]
    parts += ["word " * 40, "x" * 200, "\ud800", "```"]
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices(parts, k=rng.randrange(40)))
        previous = 0
        for start, end in sentence_spans(text):
            assert previous <= start < end <= len(text)
            assert text[start:end] == text[start:end].strip()
            assert not any(map(str.isalnum, text[previous:start]))
            previous = end
        assert not any(map(str.isalnum, text[previous:]))


@pytest.mark.parametrize(
    "unit", ["a", "あ", "word ", "Go. ", "A. ", "「", "「あ。", "(a ", ".", ". ", " ", "a\n", "a,\n", "1. ", "://"]
)
def test_long_repetitive_text_is_split_quickly_into_bounded_pieces(unit):
    text = "x" + unit * (100_000 // len(unit)) + "x"
    started = time.process_time()
    sentences = split_sentences(text)
    assert time.process_time() - started < 2  # quadratic work would take minutes
    assert 0 < max(map(len, sentences)) <= 5000


def test_one_line():
    assert one_line("by the\r\n  mill,\tat  noon") == "by the mill,\tat  noon"
    assert one_line("図書館は、\n休館\nする") == "図書館は、休館する"
    assert one_line("新曲\nSalt\u2028비가\n온다") == "新曲 Salt 비가 온다"


def test_golden_rules(material):
    rules = records(material / "reference" / "golden-rules.jsonl")
    assert sum(split_sentences(rule["text"]) == rule["sentences"] for rule in rules) >= 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "en"),
        ("Ok.", "en"),
        ("José de la Peña opened a café in São Paulo with the help of his sister.", "en"),
        ("The sign on the door of the shop said ようこそ in large red letters.", "en"),
        ("Der Zug ist nicht gekommen, und die Schule bleibt mit Ausnahme von Montag zu.", "latin"),
        ("El tren no llegó y la escuela del pueblo está cerrada por la lluvia.", "latin"),
        ("新曲Salt and Lanternを披露した。", "ja"),
        ("台风登陆了，学校停课。", "zh"),
        ("서울에 비가 온다", "ko"),
        ("Поезд не пришёл.", "other"),
    ],
)
def test_language(text, expected):
    assert language(text) == language(f"{text} " * 500) == expected
    assert expected in LANGUAGE_NAMES
