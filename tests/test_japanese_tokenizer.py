import gzip
import json
import pickle
import random
import subprocess
import sys
import time
import unicodedata

import fugashi
import ipadic
import pytest
from conftest import ROOT
from transformers import AutoTokenizer

from minisum.tokenizer import TOKENIZER_FILES, TokenizerError, mecab_words, read_tokenizer, train_wordpiece
from minisum.weights.hub import locate

TEXT = "東京スカイツリーでNew York TimesとAKB48の記者が「ガラスとカラス」を3.5%値上げした。"


@pytest.fixture(scope="module")
def tokenizer():
    return train_wordpiece([TEXT, TEXT], 500, japanese=True)


def test_words_are_normalized_and_lose_their_spaces():
    assert mecab_words("東京は晴れ。\nＮｅｗ　York…") == ["東京", "は", "晴れ", "。", "New", "York", ".", ".", "."]


def test_nothing_is_lost_after_a_nul_or_a_lone_surrogate():
    assert mecab_words("東京\0大阪\ud800京都") == ["東京", "大阪", "京都"]


def test_no_character_is_lost_or_invented():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices('東京はがｶﾞー。「」aＡ1 \n\r\t\u3000\u2028\x01😀\\",%', k=rng.randrange(40)))
        assert "".join(mecab_words(text)) == "".join(unicodedata.normalize("NFKC", text).split())


def test_a_long_text_is_cut_between_sentences():
    assert mecab_words("東京は晴れです。\n" * 5000) == mecab_words("東京は晴れです。") * 5000


@pytest.mark.parametrize("character", ["a", "ア", " "])
def test_a_long_run_takes_no_quadratic_time(character):
    start = time.process_time()
    assert "".join(mecab_words(character * 100_000 + "終")) == character.strip() * 100_000 + "終"
    assert time.process_time() - start < 3


def test_japanese_is_written_as_japanese(tokenizer):
    multilingual = read_tokenizer(locate("google-bert/bert-base-multilingual-cased", TOKENIZER_FILES))
    assert tokenizer.decode(tokenizer.encode(TEXT)) == multilingual.decode(multilingual.encode(TEXT)) == TEXT
    assert multilingual.decode(multilingual.encode("서울에 비가 온다.")) == "서울에 비가 온다."


def test_voiced_kana_stay_distinct(tokenizer):
    assert tokenizer.encode("ガラス") != tokenizer.encode("カラス")


def test_a_pickled_tokenizer_shares_the_tagger_of_its_process(tokenizer, monkeypatch):
    ids = tokenizer.encode(TEXT)
    monkeypatch.delattr(fugashi, "GenericTagger")
    assert pickle.loads(pickle.dumps(tokenizer)).encode(TEXT) == ids


def test_news_gets_the_ids_of_transformers_with_tohokus_vocabulary(material):
    folder = material / "reference" / "bert-base-japanese-v3"
    with gzip.open(material / "data" / "livedoor" / "valid.jsonl.gz") as lines:
        texts = [row[field] for row in map(json.loads, lines) for field in ("text", "summary")]
    expected = AutoTokenizer.from_pretrained(folder)(texts, add_special_tokens=False).input_ids
    assert list(map(read_tokenizer(folder).encode, texts)) == expected


@pytest.mark.parametrize("dictionary", [None, ipadic.DICDIR])
def test_the_dictionary_is_remembered_here_and_in_transformers(tmp_path, dictionary):
    text = TEXT + "図書館"  # one word in ipadic, two in unidic
    trained = train_wordpiece([text, text], 500, japanese=True, mecab_dict=dictionary)
    assert ("図書館" in trained.splitter.chunks(text)) == bool(dictionary)
    trained.save(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "bart"}')
    assert read_tokenizer(tmp_path).encode(text) == trained.encode(text)
    assert AutoTokenizer.from_pretrained(tmp_path).encode(text, add_special_tokens=False) == trained.encode(text)


def test_another_dictionary_is_refused(tokenizer, tmp_path):
    tokenizer.save(tmp_path)
    with pytest.raises(TokenizerError, match="trained with the MeCab dictionary unidic_lite"):
        read_tokenizer(tmp_path, ipadic.DICDIR)
    with pytest.raises(TokenizerError, match="finds no dictionary"):
        read_tokenizer(tmp_path, tmp_path)


def test_the_same_dictionary_may_move(tmp_path):
    trained = train_wordpiece([TEXT], 500, japanese=True, mecab_dict=ipadic.DICDIR)
    trained.save(tmp_path)
    settings = tmp_path / "tokenizer_config.json"
    settings.write_text(settings.read_text().replace("dicdir", "gone"))
    with pytest.raises(TokenizerError, match="--mecab-dict"):
        read_tokenizer(tmp_path)
    assert read_tokenizer(tmp_path, ipadic.DICDIR).encode(TEXT) == trained.encode(TEXT)


def test_kyotos_layout_opens_with_the_settings_that_the_message_gives(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nＡ\nが\n東京\n", encoding="utf-8")
    with pytest.raises(TokenizerError, match="Kyoto") as refusal:
        read_tokenizer(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(str(refusal.value).rpartition(" with ")[2])
    assert read_tokenizer(tmp_path).encode("東京がＡ") == [7, 6, 5]
    assert read_tokenizer(tmp_path, ipadic.DICDIR).encode("東京がＡ") == [7, 6, 5]
    assert AutoTokenizer.from_pretrained(tmp_path).encode("東京がＡ", add_special_tokens=False) == [7, 6, 5]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"word_tokenizer_type": "jumanpp"}, "jumanpp"),
        ({"subword_tokenizer_type": "character"}, "character"),
        ({"mecab_kwargs": {}}, "names no known MeCab dictionary"),
        ({"mecab_kwargs": {"mecab_dic": "unidic"}}, "pip install unidic"),
        ({"mecab_kwargs": {"mecab_dic": "ipadic", "mecab_option": "-u names.dic"}}, "-u names.dic"),
    ],
)
def test_other_settings_are_refused_by_name(tokenizer, tmp_path, monkeypatch, change, cause):
    monkeypatch.setitem(sys.modules, "unidic", None)
    tokenizer.save(tmp_path)
    settings = tmp_path / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    with pytest.raises(TokenizerError, match=cause):
        read_tokenizer(tmp_path)


@pytest.mark.parametrize("package", ["fugashi", "unidic_lite"])
def test_a_missing_package_is_named_with_its_install_command(package):
    program = f"import sys; sys.modules[{package!r}] = None; import minisum; minisum.rouge('雨が降った', '雨だ')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert f"run `pip install {package.replace('_', '-')}`" in done.stderr
