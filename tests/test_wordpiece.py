import gzip
import json
import pickle
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from minisum.tokenizer import TOKENIZER_FILES, BertWords, TokenizerError, WordPiece, read_tokenizer
from minisum.weights.hub import locate

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def tiny(pieces):
    return WordPiece([*pieces.split(), *SPECIALS], BertWords(lowercase=True, strip_accents=True))


def spell(tokenizer, text):
    return " ".join(tokenizer.pieces[id] for id in tokenizer.encode(text))


def published(name):
    return locate(f"google-bert/bert-base-{name}", TOKENIZER_FILES)


@pytest.fixture(scope="module")
def cased():
    return read_tokenizer(published("cased"))


def test_the_longest_piece_is_taken_first():
    tokenizer = tiny("u un ##a ##aff ##able ##f , able")
    assert spell(tokenizer, "Ünaffable,able") == "un ##aff ##able , able"
    assert [tokenizer.starts_word(id) for id in tokenizer.encode("unaff able")] == [True, False, True]


def test_a_word_that_does_not_fit_is_unknown_as_a_whole():
    tokenizer = tiny("a ##a")
    assert spell(tokenizer, "aab a") == "[UNK] a"
    assert len(tokenizer.encode("a" * 100)) == 100
    assert spell(tokenizer, "a" * 101) == spell(tokenizer, "a" * 1_000_000) == "[UNK]"


def test_special_ids_are_found_by_name_and_cannot_be_typed():
    tokenizer = tiny("[ ] sep mask")
    assert [tokenizer.pad_id, tokenizer.unk_id, tokenizer.start_id, tokenizer.end_id] == [4, 5, 6, 7]
    assert spell(tokenizer, "[SEP][MASK]") == "[ sep ] [ mask ]"
    assert tokenizer.encode_masked("[SEP]sep[MASK]") == [0, 2, 1, 2, 8]
    assert tokenizer.decode([6, 2, 5, 7, 4, -100, 9]) == "sep"


@pytest.mark.parametrize(
    "text",
    [
        "It's O'Brien's well-known plan, isn't it?",
        'She said: "Prices (mostly) rose 3.5%, to $1,200." Then she left.',
        "The U.S. team lands at 10:30 p.m. on Friday; see example.com for more.",
        "\"He called it 'a mess' today,\" the players' union said.",
        "AT&T met Johnson & Johnson.",
        "“Don’t go,” he said.",
    ],
)
def test_english_is_written_as_english(cased, text):
    assert cased.decode(cased.encode(text)) == text


@pytest.mark.parametrize("name", ["uncased", "cased", "multilingual-cased"])
def test_random_text_gets_the_ids_of_transformers(name):
    ours, theirs = read_tokenizer(published(name)), AutoTokenizer.from_pretrained(published(name))
    # The reference's Unicode tables are old, so draw characters that have kept their category since version 3.2.
    old = [c for c in map(chr, range(0x3100)) if unicodedata.ucd_3_2_0.category(c) == unicodedata.category(c) != "Cn"]
    common = [*"  \t\n\r\0\x1c\x85\xa0\u2028\u200b\ufffd\ue000\u0301İΣß東京한😀'.$#", "the", "Café", "ing", "[MASK]"]
    rng = random.Random(0)
    for _ in range(1000):
        text = "".join(rng.choice(rng.choice([old, common, common])) for _ in range(rng.randrange(20)))
        assert ours.encode_masked(text) == theirs.encode(text, add_special_tokens=False), ascii(text)


@pytest.mark.parametrize("name", ["uncased", "cased", "multilingual-cased", "kcbert-large"])
def test_news_gets_the_ids_of_transformers(material, name):
    folder, corpus = (material / "reference" / name, "korean") if name == "kcbert-large" else (published(name), "cnn")
    with gzip.open(material / "data" / corpus / "valid.jsonl.gz") as lines:
        texts = [f"{row['text']}\n{row['summary']}" for row in map(json.loads, lines)]
    expected = AutoTokenizer.from_pretrained(folder)(texts, add_special_tokens=False).input_ids
    assert list(map(read_tokenizer(folder).encode, texts)) == expected


def test_saved_files_open_here_and_in_transformers_and_back(cased, tmp_path):
    text = "Café CAFÉ 東京 ガラス"
    cased.save(tmp_path / "ours")
    (tmp_path / "ours" / "config.json").write_text('{"model_type": "bart"}')
    theirs = AutoTokenizer.from_pretrained(tmp_path / "ours")
    theirs.save_pretrained(tmp_path / "theirs")
    assert theirs.encode(text, add_special_tokens=False) == cased.encode(text)
    for copy in read_tokenizer(tmp_path / "ours"), read_tokenizer(tmp_path / "theirs"):
        assert (copy.pieces, copy.encode(text)) == (cased.pieces, cased.encode(text))


def test_lowercasing_and_accent_stripping_are_separate_settings(tmp_path):
    WordPiece(["cafe", "café", *SPECIALS], BertWords(lowercase=True, strip_accents=False)).save(tmp_path)
    assert spell(read_tokenizer(tmp_path), "CAFÉ") == "café"


def test_an_uncased_vocabulary_needs_no_settings(tmp_path):
    (tmp_path / "vocab.txt").write_bytes("\r\n".join(["\ufeffa", "\u2028", "b", *SPECIALS]).encode())
    assert read_tokenizer(tmp_path).encode("A B") == [0, 2]


def test_remembered_words_are_bounded_and_not_pickled(monkeypatch):
    tokenizer = tiny("1 ##1")
    fresh = pickle.dumps(tokenizer)
    monkeypatch.setattr(type(tokenizer._chunk_ids), "MAX_ENTRIES", 10)
    tokenizer.encode(" ".join(map(str, range(105))) + " " + "1" * 50)
    assert list(tokenizer._chunk_ids) == ["100", "101", "102", "103", "104"]
    assert pickle.dumps(tokenizer) == fresh
    assert pickle.loads(fresh).encode("11\ud800") == [0, 1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("vocab.txt", b"", r"lacks \[PAD\]"),
        ("vocab.txt", b"\xff\xfe", "vocab.txt cannot be read"),
        ("tokenizer_config.json", b'{"do_lower', "tokenizer_config.json cannot be read"),
        ("tokenizer_config.json", b"[1]", "malformed"),
        ("tokenizer_config.json", b'{"do_lower_case": "no"}', "do_lower_case = 'no'"),
        ("tokenizer_config.json", b'{"tokenizer_class": "T5Tokenizer"}', "T5Tokenizer"),
        ("tokenizer.json", b'{"model": {"type": "Unigram", "vocab": []}}', "Unigram"),
        ("tokenizer.json", b'{"version": "1.0"}', "malformed"),
        ("tokenizer.json", b'{"model": {"vocab": {}}, "normalizer": {"type": "NFKC"}}', "NFKC"),
        ("tokenizer.json", b'{"model": {"vocab": {}}, "normalizer": null}', "normalizer.type"),
        ("added_tokens.json", b'{"covid": 6}', "covid"),
    ],
)
def test_unusable_files_are_refused_in_one_line(tmp_path, name, content, cause):
    tiny("a").save(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TokenizerError, match=cause) as refusal:
        read_tokenizer(tmp_path)
    assert "\n" not in str(refusal.value)


def test_a_folder_without_a_vocabulary_is_refused(tmp_path):
    with pytest.raises(TokenizerError, match=r"add the model's vocab\.txt"):
        read_tokenizer(tmp_path)


def test_english_imports_neither_mecab_nor_torch(tmp_path):
    tiny("a").save(tmp_path)
    code = (
        "import pathlib, sys; from minisum.tokenizer import read_tokenizer;"
        "print(read_tokenizer(pathlib.Path(sys.argv[1])).encode('a'), {'fugashi', 'torch'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parents[1], text=True)
    assert output == "[0] set()\n"
