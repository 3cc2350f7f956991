"""Each task learns something that it could fail to, and its result does what sample.py promises."""

import json
import random
import re
import shutil

import pytest
import torch
import transformers
from conftest import SAMPLE, read_jsonl, write_jsonl

import minisum
from minisum.tokenizer import train_wordpiece
from minisum.training.run import task_named
from minisum.training.tasks import TASKS
from minisum.training.tasks.bert_classify import label_scores
from minisum.weights.checkpoint import load_checkpoint

PLACES = ["Orlwick", "Harnsey", "Pellam", "Corvale"]
EVENTS = ["flood", "market", "strike", "concert"]
PAIRS = [
    {
        "text": f"People in {place} talked all day about the {event}. It was cold.",
        "summary": f"A {event} in {place}\nAll talk",
    }
    for place in PLACES
    for event in EVENTS
]
TINY = {"init": "none", "size": "tiny", "layers": 1, "device": "cpu", "precision": "fp32", "validations": 1}


def test_bertsum_ext_learns_to_pick_a_sentence_far_beyond_its_window(tmp_path, sample):
    rng = random.Random(0)

    def document(length):
        sentences = [f"The {rng.choice(EVENTS)} in {rng.choice(PLACES)} went on {n}." for n in range(length)]
        sentences[rng.randrange(length)] = "The mayor resigned today."
        return {"text": " ".join(sentences), "summary": "The mayor resigned"}

    data = write_jsonl(tmp_path / "data.jsonl", [document(12) for _ in range(40)])
    run = minisum.train(
        task="bertsum-ext", data=data, steps=40, batch_size=8, max_tokens=48, out=tmp_path / "run", **TINY
    )
    text = " ".join(f"The flood in Pellam went on {n}." for n in range(80)) + " The mayor resigned today."
    assert sample("--ckpt", run, "--text", text).out == "The mayor resigned today.\n"  # one sentence validated best
    cut = sample("--ckpt", run, "--text", text, "--truncate")
    assert "mayor" not in cut.out and "read only the first" in cut.err


def test_the_cues_alone_find_the_sentence_that_the_others_repeat(tmp_path):
    rng = random.Random(0)

    def document():
        words = ["".join(rng.choices("bcdfg", k=6)) for _ in range(30)]  # new in every document, so BERT has no clue
        sentences = [" ".join(words[start : start + 5]).capitalize() + "." for start in range(0, 30, 5)]
        key = " ".join(words[::6]).capitalize() + "."
        sentences.insert(rng.randrange(7), key)
        return {"text": " ".join(sentences), "summary": key}

    data, unseen = write_jsonl(tmp_path / "data.jsonl", [document() for _ in range(60)]), [document() for _ in range(9)]
    model = minisum.load(minisum.train(task="bertsum-ext", data=data, steps=1, out=tmp_path / "run", **TINY))
    assert model.summarize([each["text"] for each in unseen], sentences=1) == [each["summary"] for each in unseen]


@pytest.mark.parametrize("task", ["bert-seq2seq", "bertsum-abs", "bart"])
def test_a_summarizer_overfits_its_pairs_and_writes_them_back(task, tmp_path, sample):
    data = write_jsonl(tmp_path / "data.jsonl", PAIRS)
    small = {} if task == "bart" else {"decoder_layers": 1}
    run = minisum.train(task=task, data=data, valid=data, steps=150, dropout=0, out=tmp_path / "run", **TINY, **small)
    assert [record["summary"] for record in sample("--ckpt", run, data).records] == [pair["summary"] for pair in PAIRS]

    # One update at no rate reports the trained model's loss on other data.
    shuffled = [pair | {"text": PAIRS[(index + 5) % 16]["text"]} for index, pair in enumerate(PAIRS)]
    other = write_jsonl(tmp_path / "shuffled.jsonl", shuffled)
    again = minisum.train(task=task, init=run, data=data, valid=other, steps=1, lr=1e-12, out=tmp_path / "again")
    assert read_jsonl(again / "metrics.jsonl")[-1]["loss"] > read_jsonl(run / "metrics.jsonl")[-1]["loss"] + 0.5


def test_japanese_summaries_come_out_as_japanese_is_written(tmp_path):
    pairs = [
        {
            "text": f"{town}で楽団{band}が初めて公演した。客席は満員だった。",
            "summary": f"{band}が公演\n会場は{town}\n客席は満員。大成功",
        }
        for town in ("月見沢", "星ヶ浦")
        for band in ("Salt Lantern", "Velmor Quartet")
    ]
    data = write_jsonl(tmp_path / "data.jsonl", pairs)
    run = minisum.train(
        task="bert-seq2seq", data=data, valid=data, steps=100, dropout=0, decoder_layers=1, out=tmp_path / "run", **TINY
    )
    assert minisum.load(run).summarize([pair["text"] for pair in pairs]) == [pair["summary"] for pair in pairs]
    assert load_checkpoint(run).generation["lines"] == 3


def test_a_published_japanese_bert_trains_and_keeps_its_word_splitting(material, micro_bert, tmp_path):
    folder = shutil.copytree(
        material / "reference" / "bert-base-japanese-v3", tmp_path / "tohoku", copy_function=shutil.copyfile
    )
    folder.chmod(0o700)
    transformers.BertForPreTraining(
        transformers.BertConfig.from_pretrained(micro_bert, vocab_size=32768)
    ).save_pretrained(folder)
    run = minisum.train(
        task="bert-seq2seq", init=folder, data="sample:ja", steps=1, max_summary_tokens=8, out=tmp_path / "run"
    )
    text = "東京都でガラス工芸の展覧会が開かれた。"
    expected = transformers.AutoTokenizer.from_pretrained(folder).encode(text, add_special_tokens=False)
    assert minisum.load(run).tokenizer.encode(text) == expected


def test_kyoto_universitys_layout_loads_once_it_has_the_settings_that_the_message_gives(micro_bert, tmp_path, train):
    folder = tmp_path / "kyoto"
    folder.mkdir()
    pieces = train_wordpiece((story["text"] for story in read_jsonl(SAMPLE / "ja.jsonl")), 4000, True).pieces
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8")
    config = transformers.BertConfig.from_pretrained(micro_bert, vocab_size=len(pieces))
    torch.save(transformers.BertForPreTraining(config).state_dict(), folder / "pytorch_model.bin")
    (folder / "bert_config.json").write_text(
        json.dumps({k: v for k, v in config.to_dict().items() if k != "model_type"})
    )
    flags = ["--task", "bertsum-ext", "--init", folder, "--data", "sample:ja", "--steps", 1]
    refusal = train(*flags)
    assert refusal.refused("tokenizer_config.json")
    (folder / "tokenizer_config.json").write_text(re.search(r'\{"tokenizer_class".*\}\}', refusal.err)[0])
    assert train(*flags).status == 0


def test_a_collapsed_run_says_so_and_what_was_cut(train, micro_bart):
    outcome = train("--task", "bart", "--init", micro_bart, "--steps", 3, "--lr", 1, "--max-summary-tokens", 8)
    assert "has collapsed" in outcome.err and "sources swapped" in outcome.err and "\n  > " in outcome.err
    assert "90 summaries to 8 (--max-summary-tokens)" in outcome.err


def test_bertsum_ext_abs_starts_from_the_extractive_encoder(extractive_run, tmp_path):
    run = minisum.train(
        task="bertsum-abs", init=extractive_run, steps=1, lr=1e-12, limit=4, max_summary_tokens=8, out=tmp_path / "run"
    )
    before, after = (load_checkpoint(each).model.bert.state_dict() for each in (extractive_run, run))
    torch.testing.assert_close(after, before)
    rates = read_jsonl(run / "metrics.jsonl")[0]
    assert rates["learning rate: new"] == pytest.approx(10 * rates["learning rate: pretrained"])


def test_from_raw_text_to_a_bert_summarizer(train, sample, tmp_path):
    data, quick = ["--data", "sample:ja"], ["--steps", 2, "--batch-size", 2]
    assert train("--task", "wordpiece", *data).status == 0
    assert sample("--ckpt", "runs/wordpiece", "--text", "大会が開かれた。").out == "大会 が 開か れ た 。\n"
    assert train("--task", "bert-pretrain", "--init", "runs/wordpiece", "--size", "tiny", *data, *quick).status == 0
    filled = sample("--ckpt", "runs/bert-pretrain", "--text", "[MASK]が開かれた。", "--text-b", "雨だった。").out
    assert filled.startswith("[MASK] 1: ") and "The second text follows" in filled
    assert sample("--ckpt", "runs/bert-pretrain", "--text", "雨だった。").refused("does not summarize")
    _, info = transformers.BertForPreTraining.from_pretrained(tmp_path / "runs/bert-pretrain", output_loading_info=True)
    assert not info["missing_keys"] and not info["unexpected_keys"]
    for task, more in (("bertsum-ext", []), ("bert-seq2seq", ["--max-summary-tokens", 8])):
        assert train("--task", task, "--init", "runs/bert-pretrain", *data, *quick, *more).status == 0
        assert len(sample("--ckpt", f"runs/{task}", "sample:ja", "--limit", 2).records) == 2


def test_from_one_raw_file_to_a_bart_that_transformers_runs_alike(train, sample, stories, tmp_path):
    (tmp_path / "raw.txt").write_text("\n".join(story["text"] for story in stories[:20]))
    assert train("--task", "wordpiece", "--data", "raw.txt", "--vocab-size", 500).status == 0
    pretrain = ["--task", "bart-pretrain", "--init", "runs/wordpiece", "--size", "tiny", "--data", "raw.txt"]
    assert train(*pretrain, "--noise", "mask,delete,infill,shuffle,rotate", "--steps", 2).status == 0
    assert (
        "repaired"
        in sample("--ckpt", "runs/bart-pretrain", "--text", "The <mask> fell.", "--format", "jsonl").records[0]
    )
    assert (
        train(
            "--task", "bart", "--init", "runs/bart-pretrain", "--steps", 4, "--limit", 12, "--max-summary-tokens", 12
        ).status
        == 0
    )
    run, text = tmp_path / "runs/bart", stories[30]["text"]
    model, info = transformers.AutoModelForSeq2SeqLM.from_pretrained(run, output_loading_info=True)
    assert not info["missing_keys"] and not info["unexpected_keys"]
    ids = transformers.AutoTokenizer.from_pretrained(run)(text)["input_ids"]
    ours = minisum.load(run, device="cpu")
    assert ids[1:-1] == ours.tokenizer.encode(text)
    generated = ours.generate([{"tokens": ids, "lengths": [len(ids)]}], ours.defaults, shrink_minimum=False)
    assert generated == model.generate(torch.tensor([ids])).tolist()


def test_bert_pretraining_beats_guessing_the_commonest_word(tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", PAIRS * 2)
    run = minisum.train(task="bert-pretrain", data=data, steps=200, dropout=0, out=tmp_path / "run", **TINY)
    assert minisum.load(run)("People in Pellam talked all [MASK] about the flood.").startswith("[MASK] 1: day ")


def test_bert_classify_learns_from_the_second_text_of_a_pair(tmp_path, sample):
    records = [
        {"text": pair["text"], "text_b": f"It was a {event}.", "label": event} for pair in PAIRS for event in EVENTS[:3]
    ]
    data = write_jsonl(tmp_path / "data.jsonl", records)
    run = minisum.train(task="bert-classify", data=data, steps=60, out=tmp_path / "run", **TINY)
    assert [record["label"] for record in sample("--ckpt", run, data).records] == [each["label"] for each in records]


def test_frozen_features_of_a_published_encoder_tell_the_sample_topics_apart(tmp_path, stories):
    data, valid = (
        write_jsonl(tmp_path / "data.jsonl", stories[:60]),
        write_jsonl(tmp_path / "valid.jsonl", stories[60:]),
    )
    run = minisum.train(task="bert-classify", data=data, valid=valid, freeze=True, max_tokens=48, out=tmp_path / "run")
    assert read_jsonl(run / "metrics.jsonl")[-1]["accuracy %"] >= 50  # of five topics
    published = load_checkpoint("sentence-transformers/all-MiniLM-L6-v2").model.bert.state_dict()
    torch.testing.assert_close(load_checkpoint(run).model.bert.state_dict(), published, atol=0, rtol=0)


def test_macro_f1_by_hand():
    assert label_scores(list("aaab"), list("aaaa")) == pytest.approx({"accuracy %": 75, "macro-F1 %": 100 * 3 / 7})


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("bertsum-ext", ["label segment", "    1       "]),
        ("bart", ["decoder input  [SEP] [CLS]", "labels         [CLS]"]),
        ("bert-pretrain", ["[MASK]", "follows"]),
        ("bart-pretrain", ["mask ", "delete ", "infill ", "shuffle ", "rotate "]),
    ],
)
def test_a_preview_shows_the_examples_and_writes_nothing(task, words, train, tmp_path):
    outcome = train("--task", task, "--init", "none", "--size", "tiny", "--limit", 5, "--preview")
    assert outcome.status == 0 and all(word in outcome.out for word in words)
    assert not list(tmp_path.iterdir())


def test_the_paper_recipe_is_the_faithful_model_and_flags_override_it(train, micro_bert, tmp_path):
    flags = ["--init", micro_bert, "--epochs", 1, "--limit", 8, "--max-tokens", 160, "--lr", 0.001]
    assert train("--task", "bertsum-ext", "--recipe", "paper", *flags, "--out", "run").status == 0
    config = json.loads((tmp_path / "run/config.json").read_text())
    head = config["minisum"]["head_config"]
    assert (head["pooling"], head["cues"], config["attention_probs_dropout_prob"]) == ("cls", False, 0.1)
    assert config["max_position_embeddings"] == 160
    assert read_jsonl(tmp_path / "run/metrics.jsonl")[0]["learning rate: new"] == pytest.approx(0.001 / 10_000)


@pytest.mark.parametrize("task", TASKS)
def test_every_paper_recipe_holds_only_valid_settings(task):
    settings = task_named(task).settings_class
    assert settings.convert({"task": task, **settings.PAPER}) == {"task": task, **settings.PAPER}


def test_repairs_of_one_length_share_a_search_and_come_back_in_order(tmp_path):
    model = minisum.load(minisum.train(task="bart-pretrain", steps=1, limit=4, out=tmp_path / "run", **TINY), "cpu")
    searches = {}

    def echo(rows, settings, shrink_minimum):
        searches[settings.max_length] = len(rows)
        return [row["tokens"] for row in rows]

    model.generate = echo
    texts = ["the", " ".join(["a"] * 40), "of"]
    assert [text.lower() for text in model(texts)] == texts and searches == {64: 2, 128: 1}
