"""Tokenizers, ROUGE, sentences and start-up. Each side runs on one thread in a new process, so every cache is cold."""

import os
import subprocess
import sys
from functools import partial

import minisum
from benchmarks.common import (
    BART_LARGE,
    BERT_BASE,
    begin_table,
    corpus,
    in_fresh_process,
    material,
    model_folder,
    parser,
    row,
    timed,
)
from minisum.text.sentences import split_sentences
from minisum.tokenizer import train_wordpiece

os.environ |= {"TOKENIZERS_PARALLELISM": "false", "RAYON_NUM_THREADS": "1"}


def encode_english(name, ours):
    texts = [document.text for document in corpus("cnn/valid")]
    if ours:
        tokenizer = minisum.load_tokenizer(name)
        return timed(lambda: [tokenizer.encode(text) for text in texts])[0]
    import tokenizers

    peer = tokenizers.Tokenizer.from_file(str(model_folder(name) / "tokenizer.json"))
    return timed(lambda: [each.ids for each in peer.encode_batch_fast(texts, add_special_tokens=False)])[0]


def encode_japanese(ours):
    texts, folder = [each.text for each in corpus("livedoor/valid")], material("reference", "bert-base-japanese-v3")
    if ours:
        encode = minisum.load_tokenizer(folder).encode
    else:
        import transformers

        encode = partial(transformers.AutoTokenizer.from_pretrained(folder).encode, add_special_tokens=False)
    encode("辞書")  # opens the dictionary, which is part of loading
    return timed(lambda: [encode(text) for text in texts])[0]


def learn_vocabulary(ours):
    texts = [document.text for document in corpus("cnn/train")]
    if ours:
        return timed(lambda: train_wordpiece(texts, 16000, False))[0]
    import tokenizers

    peer = tokenizers.BertWordPieceTokenizer()
    return timed(lambda: peer.train_from_iterator(texts, 16000, show_progress=False))[0]


def score(ours):
    pairs = [(each.summary, "\n".join(split_sentences(each.text)[:3])) for each in corpus("cnn/valid")]
    if ours:
        rouge = minisum.rouge
    else:
        from rouge_score.rouge_scorer import RougeScorer

        rouge = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True).score
    return timed(lambda: [rouge(*pair) for pair in pairs])[0]


def split(ours):
    import pysbd

    texts = [document.text for document in corpus("cnn/valid", 100)]
    segment = split_sentences if ours else pysbd.Segmenter(language="en", clean=False).segment
    return timed(lambda: [segment(text) for text in texts])[0]


CASES = {
    "wordpiece": ("WordPiece, cnn/valid", "tokenizers", partial(encode_english, BERT_BASE)),
    "japanese": ("MeCab and WordPiece, livedoor/valid", "BertJapaneseTokenizer", encode_japanese),
    "bpe": ("Byte BPE, cnn/valid", "tokenizers", partial(encode_english, BART_LARGE)),
    "trainer": ("Learning 16,000 pieces, cnn/train", "tokenizers", learn_vocabulary),
    "rouge": ("ROUGE, 968 pairs", "rouge-score", score),
    "sentences": ("Sentences, 100 articles", "pySBD", split),
}
COMMANDS = ["train.py --help", "sample.py --help", "train.py --wrong", "sample.py --ckpt lead --text Hello."]


def main():
    flags = parser(__doc__, [*CASES, "start"]).parse_args()
    begin_table("Work", "Peer", "Ours, s", "Peer, s", "Ratio", packages=("tokenizers", "transformers"))
    for title, peer, work in (CASES[name] for name in flags.only if name in CASES):
        rounds = [[in_fresh_process(work, ours) for ours in (True, False)] for _ in range(1 if "Learn" in title else 2)]
        ours, theirs = map(min, zip(*rounds))
        row(title, peer, ours, theirs, f"{theirs / ours:.1f}x")
    for command in COMMANDS if "start" in flags.only else ():
        run = partial(subprocess.run, [sys.executable, *command.split()], capture_output=True)
        row(f"`{command}`", "", min(timed(run)[0] for _ in range(5)), "", "")


if __name__ == "__main__":
    main()
