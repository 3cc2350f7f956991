import gzip
import json
import pickle
import random
import time
import unicodedata

import pytest
from transformers import AutoTokenizer

from minisum.tokenizer import TOKENIZER_FILES, ByteBPE, TokenizerError, read_tokenizer
from minisum.weights.hub import locate


@pytest.fixture(scope="module")
def folder():
    return locate("facebook/bart-large-cnn", TOKENIZER_FILES)


@pytest.fixture(scope="module")
def bart(folder):
    return read_tokenizer(folder)


@pytest.fixture(scope="module")
def reference(folder):
    return AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def tiny(bart):
    single_bytes = [piece for piece in bart.pieces if len(piece) == 1]
    return ByteBPE([*ByteBPE.SPECIALS, *single_bytes, "bc", "ab", "aa", "Ġa", "abc"], ["b c", "a b", "a a", "Ġ a"])


def test_merges_apply_by_rank_and_then_from_the_left(tiny):
    ids = tiny.encode("abc aaa ac")  # "abc" is a piece, but no merge leads to it
    assert [tiny.pieces[id] for id in ids] == ["a", "bc", "Ġ", "aa", "a", "Ġa", "c"]
    assert [tiny.starts_word(id) for id in ids] == [False, False, True, False, False, True, False]


def test_a_word_carries_its_space(bart):
    assert bart.encode("Hello world") == [31414, 232]
    assert bart.encode(" Hello world") == [20920, 232]


def test_special_ids_cannot_be_typed_except_the_mask(bart, reference):
    assert [bart.start_id, bart.pad_id, bart.end_id, bart.unk_id, bart.mask_id] == [0, 1, 2, 3, 50264]
    assert bart.special_ids.isdisjoint(bart.encode("<s></s> <pad><unk> <mask>"))
    text = "<mask> went to <mask> and<mask>."
    assert bart.encode_masked(text) == reference.encode(text, add_special_tokens=False)
    assert bart.decode([2, 0, 31414, 50264, 2, 1]) == "Hello"


def test_random_unicode_gets_the_ids_of_transformers_and_decodes_to_itself(bart, reference):
    assigned = [c for c in map(chr, range(0x20000)) if unicodedata.category(c) not in ("Cn", "Cs", "Co")]
    common = [*"    \t\n\r\0\x0b\x1c\x85\xa0\u2028\u3000\u0301²½_'1.é", "'s", "'LL", "'re", "the", "aaaa", "tion"]
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choice(rng.choice([assigned, common, common])) for _ in range(rng.randrange(25)))
        assert bart.encode(text) == reference.encode(text, add_special_tokens=False), ascii(text)
        assert bart.decode(bart.encode(text)) == text


def test_a_whole_piece_is_what_its_merges_would_give(bart):
    assert all(bart._merge(piece) == [piece] for piece in bart._merged)


def test_news_gets_the_ids_of_transformers(material, bart, reference):
    with gzip.open(material / "data" / "cnn" / "valid.jsonl.gz") as lines:
        texts = [f"{row['text']}\n{row['summary']}" for row in map(json.loads, lines)]
    ids = list(map(bart.encode, texts))
    assert ids == reference(texts, add_special_tokens=False).input_ids
    assert list(map(bart.decode, ids)) == texts


def test_broken_characters_are_replaced(bart):
    assert bart.decode(bart.encode("a\ud800")) == "a?"
    assert bart.decode(bart.encode("😀")[:1]) == "\ufffd"


def test_a_very_long_word_takes_no_quadratic_time(bart, reference):
    word = "".join(random.Random(0).choices("etaoinshr", k=100_000))
    start = time.process_time()
    ids = bart.encode(word)
    assert time.process_time() - start < 5
    assert ids == reference.encode(word, add_special_tokens=False)


def test_saved_files_open_here_and_in_transformers_and_back(bart, tmp_path):
    text = "Hello ### naïve 東京!"
    bart.save(tmp_path / "ours")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "ours")
    theirs.save_pretrained(tmp_path / "theirs")
    assert theirs.encode(text) == [bart.start_id, *bart.encode(text), bart.end_id]
    for copy in (
        read_tokenizer(tmp_path / "ours"),
        read_tokenizer(tmp_path / "theirs"),
        pickle.loads(pickle.dumps(bart)),
    ):
        assert (copy.pieces, copy.merges, copy.encode(text)) == (bart.pieces, bart.merges, bart.encode(text))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("merges.txt", "x y", "lacks 'xy'"),
        ("merges.txt", "a b\nbc", "'bc' is not two pieces"),
        ("vocab.json", '{"a": 1000000000000}', "gaps"),
        ("tokenizer_config.json", '{"add_prefix_space": true}', "add_prefix_space"),
        ("tokenizer.json", '{"model": {"merges": []}, "pre_tokenizer": {"type": "Metaspace"}}', "Metaspace"),
    ],
)
def test_unusable_files_are_refused(tiny, tmp_path, name, content, cause):
    tiny.save(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(TokenizerError, match=cause):
        read_tokenizer(tmp_path)
