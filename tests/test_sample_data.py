import json
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest

import minisum
from minisum.messages import printable
from minisum.text.sentences import split_sentences

COUNTS = {"en": 100, "ja": 40}
TOPICS = ("politics", "business", "science", "sport", "culture")

each_language = pytest.mark.parametrize("language", COUNTS)


def stories(language):
    path = Path(minisum.__file__).parent / "data" / "sample" / f"{language}.jsonl"
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@each_language
def test_every_story_is_complete_and_its_own(language):
    records = stories(language)
    for record in records:
        assert list(record) == ["id", "text", "summary", "label"]
        assert all(value == printable(value).strip() != "" for value in record.values()), record["id"]
    assert len({record["id"] for record in records}) == COUNTS[language]
    sentences = Counter(sentence for record in records for sentence in split_sentences(record["text"]))
    assert [sentence for sentence, count in sentences.items() if count > 1] == []


@each_language
def test_topics_are_balanced_and_mixed(language):
    labels = [record["label"] for record in stories(language)]
    assert Counter(labels) == dict.fromkeys(TOPICS, COUNTS[language] // len(TOPICS))
    assert max(len(list(run)) for _, run in groupby(labels)) <= 2
    assert set(labels[:10]) == set(labels[-10:]) == set(TOPICS)


@each_language
def test_a_summary_is_three_lines_and_none_is_copied(language):
    for record in stories(language):
        lines = record["summary"].split("\n")
        assert len(lines) == 3, record["id"]
        assert [line for line in lines if line in record["text"]] == []


def test_stories_are_short_but_leave_sentences_to_choose_from():
    for record in stories("en"):
        assert 110 <= len(record["text"].split()) <= 190, record["id"]
        assert 7 <= len(split_sentences(record["text"])) <= 11, record["id"]
    for record in stories("ja"):
        assert 250 <= len(record["text"]) <= 420, record["id"]
        assert len(split_sentences(record["text"])) >= 6, record["id"]
