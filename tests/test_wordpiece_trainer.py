import gzip
import json
import random
from collections import Counter
from itertools import pairwise

import pytest
import tokenizers
from transformers import AutoTokenizer

from minisum.tokenizer import TokenizerError, train_wordpiece

RESERVED = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[unused0]", "[unused1]", "[unused2]"]


def random_words(seed, letters="aab"):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(200)]


def test_the_commonest_pair_is_merged_and_a_swallowed_piece_gives_way():
    text = "Hug hug hug hugs pug up up"
    alphabet = ["g", "h", "p", "s", "u", "##g", "##p", "##s", "##u"]
    # ##ug occurs 5 times, then hug 4 times, then up twice. "pug" keeps ##ug in use.
    assert train_wordpiece([text], 19, japanese=False).pieces == [*RESERVED, *alphabet, "hug", "##ug"]
    assert train_wordpiece([text.replace("pug", "")], 19, japanese=False).pieces == [*RESERVED, *alphabet, "hug", "up"]


@pytest.mark.parametrize("seed", range(5))
def test_incremental_counts_give_the_pieces_of_counting_afresh(seed):
    texts = random_words(seed)
    pieces = ["a", "b", "##a", "##b"]
    words = [[text[0], *("##" + c for c in text[1:])] for text in texts]
    while True:
        counts = Counter(pair for word in words for pair in pairwise(word))
        a, b = min(counts, key=lambda pair: (-counts[pair], *map(pieces.index, pair)))
        if counts[a, b] < 2:
            break
        pieces.append(a + b[2:])
        for word in words:
            for i in range(len(word)):
                if word[i : i + 2] == [a, b]:
                    word[i : i + 2] = [pieces[-1]]
    assert sorted(train_wordpiece(texts, 10_000, japanese=False).pieces) == sorted(RESERVED + pieces)


def test_the_vocabulary_has_its_size_covers_its_corpus_and_ignores_the_order():
    texts = random_words(0, "abcdeÉß東#'1 ")
    tokenizer = train_wordpiece(iter(texts), 60, japanese=False)
    assert len(set(tokenizer.pieces)) == len(tokenizer) == 60
    assert tokenizer.unk_id not in tokenizer.encode(" ".join(texts))
    assert train_wordpiece(texts[::-1], 60, japanese=False).pieces == tokenizer.pieces


def test_transformers_reads_the_vocabulary_to_the_same_ids(tmp_path):
    tokenizer = train_wordpiece(random_words(0, "abcÉ東#"), 80, japanese=False)
    tokenizer.save(tmp_path)
    text = " ".join(random_words(1, "abcdÉ東#"))
    assert AutoTokenizer.from_pretrained(tmp_path).encode(text, add_special_tokens=False) == tokenizer.encode(text)


def test_held_out_news_takes_no_more_pieces_than_with_the_trainer_of_tokenizers(material):
    with gzip.open(material / "data" / "cnn" / "valid.jsonl.gz") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    train, held_out = texts[:200], " ".join(texts[200:300])
    theirs = tokenizers.BertWordPieceTokenizer()
    theirs.train_from_iterator(train, vocab_size=4000, special_tokens=RESERVED, show_progress=False)
    assert len(train_wordpiece(train, 4000, japanese=False).encode(held_out)) <= len(theirs.encode(held_out))


@pytest.mark.parametrize(
    ("text", "mecab_dict", "cause"),
    [(" \n", None, "no words"), ("abc", None, "at least 13"), ("abc", "neologd", "leave out --mecab-dict")],
)
def test_impossible_requests_are_refused(text, mecab_dict, cause):
    with pytest.raises(TokenizerError, match=cause):
        train_wordpiece([text], 12, japanese=False, mecab_dict=mecab_dict)
