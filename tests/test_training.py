"""The loop, its folder and its faults, whatever the task."""

import copy
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from conftest import ROOT, read_jsonl, write_jsonl

import minisum
from minisum.data import examples
from minisum.data.documents import Document
from minisum.training import loop
from minisum.training.folder import RunFolder
from minisum.training.optimizer import Optimizer, learning_rate
from minisum.training.settings import Settings
from minisum.training.tasks import TASKS
from minisum.weights.tensors import read_safetensors

TRAINED_TASKS = [task for task in TASKS if task != "wordpiece"]


@pytest.fixture
def flags(micro_bert, micro_bart):
    """A few quick updates of a task."""

    def of(task="bertsum-ext", steps=6):
        init = micro_bart if task.startswith("bart") else micro_bert
        short = ["--max-summary-tokens", 12] * (task in ("bart", "bertsum-abs", "bert-seq2seq"))
        return [
            "--task",
            task,
            "--init",
            init,
            "--limit",
            12,
            "--batch-size",
            4,
            "--steps",
            steps,
            "--device",
            "cpu",
            *short,
        ]

    return of


def state(folder):
    """The latest weights and Adam's moments, and the best weights."""
    return [read_safetensors(folder / name)[0] for name in ("resume.safetensors", "model.safetensors")]


def at_step(monkeypatch, steps, action):
    """Call action(optimizer) just before these updates."""
    update = Optimizer.update
    monkeypatch.setattr(Optimizer, "update", lambda self, step: (step in steps and action(self), update(self, step))[1])


def poison(optimizer):
    next(iter(optimizer.parameters.values())).grad.fill_(torch.inf)


def test_the_schedules_by_hand():
    assert [learning_rate(step, 10, 9.0, 0.2, "linear") for step in (1, 2, 3, 10)] == [4.5, 9, 8, 1]
    # BertSum: 0.002 · min(step^-0.5, step · 10000^-1.5)
    for step in (100, 10_000, 40_000):
        expected = 2e-3 * min(step**-0.5, step * 10_000**-1.5)
        assert learning_rate(step, 50_000, 2e-5, 10_000, "inverse-sqrt") == pytest.approx(expected)


@pytest.mark.parametrize("task", TRAINED_TASKS)
def test_a_run_stopped_by_ctrl_c_and_resumed_equals_an_unbroken_one(task, train, flags, tmp_path, monkeypatch):
    assert train(*flags(task), "--out", "whole").status == 0
    with monkeypatch.context() as patch:
        at_step(patch, {3}, lambda _: signal.raise_signal(signal.SIGINT))
        stopped = train(*flags(task), "--out", "broken")
    assert stopped.status == 130 and "step 3" in stopped.err and "--resume" in stopped.err
    assert train("--task", task, "--out", "broken", "--resume").status == 0
    torch.testing.assert_close(state(tmp_path / "broken"), state(tmp_path / "whole"), atol=0, rtol=0)
    assert read_jsonl(tmp_path / "broken/metrics.jsonl") == read_jsonl(tmp_path / "whole/metrics.jsonl")


@pytest.mark.parametrize("failing_write", range(1, 16, 2))
def test_a_full_disk_at_any_write_loses_nothing(failing_write, train, flags, tmp_path, monkeypatch):
    train(*flags(), "--out", "whole")
    writes, fsync = iter(range(99)), os.fsync

    def fill_up(descriptor):
        if next(writes) == failing_write:
            raise OSError(28, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fill_up)
    assert train(*flags(), "--out", "broken").refused("No space left")
    assert train(*flags(), "--out", "broken", "--resume").status == 0
    torch.testing.assert_close(state(tmp_path / "broken"), state(tmp_path / "whole"), atol=0, rtol=0)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes_to_the_same_weights(number, train, flags, tmp_path):
    arguments = [*map(str, flags(steps=40)), "--set", "save_minutes=0"]
    command = [sys.executable, ROOT / "train.py", *arguments, "--out", "broken"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "broken/resume.safetensors").exists():
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode != 0
    assert minisum.load(tmp_path / "broken").summarize("Rain fell.") == "Rain fell."
    assert train(*arguments, "--out", "broken", "--resume").status == train(*arguments, "--out", "whole").status == 0
    torch.testing.assert_close(state(tmp_path / "broken"), state(tmp_path / "whole"), atol=0, rtol=0)


@pytest.mark.parametrize("task", ["bertsum-ext", "bert-pretrain", "bertsum-abs"])
def test_the_micro_batch_does_not_change_the_update(task, train, flags, tmp_path):
    for tokens in (1, 9999):
        settings = ["dropout=0", "adam_eps=1e-3", f"micro_batch_tokens={tokens}"]
        train(*flags(task, steps=2), "--precision", "fp32", "--out", tokens, "--set", *settings)
    torch.testing.assert_close(state(tmp_path / "1"), state(tmp_path / "9999"), atol=1e-6, rtol=1e-4)


def test_gradients_are_clipped(train, flags, tmp_path):
    train(*flags(steps=1), "--out", "run", "--set", "clip=0.001")
    moments = [each for name, each in state(tmp_path / "run")[0].items() if name.endswith(":exp_avg")]
    assert torch.nn.utils.get_total_norm(moments) == pytest.approx(0.1 * 0.001, rel=1e-3)  # (1 - beta1) · gradient


def test_one_infinite_gradient_is_skipped_and_counted(train, flags, tmp_path, monkeypatch):
    at_step(monkeypatch, {2}, poison)
    outcome = train(*flags(), "--out", "run")
    assert outcome.status == 0 and "skipped 1 update" in outcome.err
    assert all(each.isfinite().all() for each in state(tmp_path / "run")[0].values())


def test_a_series_of_them_stops_the_run_with_good_weights(train, flags, tmp_path, monkeypatch):
    at_step(monkeypatch, range(12, 99), poison)
    assert train(*flags(steps=30), "--out", "run").refused("not finite", "--lr", "last good weights")
    assert all(each.isfinite().all() for each in state(tmp_path / "run")[1].values())


def test_the_best_weights_are_kept_and_not_the_last(train, flags, tmp_path, monkeypatch):
    at_step(monkeypatch, {5}, lambda optimizer: optimizer.parameters["score.bias"].data.fill_(50))
    assert train(*flags(), "--out", "run").status == 0
    latest, best = state(tmp_path / "run")
    assert latest["score.bias:value"][0] > 40 > best["score.bias"][0]


def test_a_fault_in_evaluation_costs_no_training(train, flags, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "validate", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(*flags(), "--out", "run")
    assert minisum.load(tmp_path / "run").summarize("Rain fell.") == "Rain fell."


def test_resuming_refuses_what_would_not_be_the_same_run(train, flags, stories, tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", stories[:12])
    run = [*flags(), "--data", data, "--out", "run"]
    assert train(*run, "--resume").refused("no run to resume")
    train(*run)
    assert train(*run).refused("already holds a run", "--resume")
    assert train(*run, "--resume").refused("nothing to resume", "step 6 of 6")
    assert train(*run, "--resume", "--steps", 3).refused("nothing to resume", "--init")
    assert train(*run, "--resume", "--lr", 0.5).refused("--lr", "0.5")
    assert train(*run, "--resume", "--data", "sample:en").refused("other --data")
    moved = data.rename(tmp_path / "moved.jsonl")
    assert "resuming after step 6" in train(*run, "--resume", "--data", moved, "--steps", 8).err


def test_the_default_folder_moves_an_earlier_run_aside_even_if_it_is_the_init(train, flags, tmp_path):
    train(*flags(steps=1))
    before = (tmp_path / "runs/bertsum-ext/model.safetensors").read_bytes()
    assert train(*flags(), "--data", "missing.jsonl").refused("missing.jsonl")
    assert not (tmp_path / "runs/bertsum-ext-1").exists()
    outcome = train(*flags(steps=1), "--init", "runs/bertsum-ext")
    assert outcome.status == 0 and "runs/bertsum-ext-1" in outcome.err
    assert (tmp_path / "runs/bertsum-ext-1/model.safetensors").read_bytes() == before


def test_two_runs_cannot_share_a_folder(train, flags):
    other = RunFolder("run", "bertsum-ext")
    other.claim(resume=False)
    assert train(*flags(), "--out", "run").refused("another run")
    other.release()


def test_a_run_works_after_it_is_moved(extractive_run, tmp_path, stories, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    moved, text = shutil.copytree(extractive_run, tmp_path / "elsewhere"), stories[0]["text"]
    assert minisum.load(moved).summarize(text) == minisum.load(extractive_run).summarize(text)


def test_the_report_has_its_curves_and_baselines(extractive_run):
    page = (extractive_run / "report.html").read_text()
    assert all(word in page for word in ("Loss", "Accuracy", "ROUGE-2", "Learning rate", "lead", "oracle"))


def test_bad_records_are_named_and_skipped_unless_they_are_most(train, flags, stories, tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", [*stories[:6], {"id": "bare", "text": "No summary here."}])
    data.write_text(data.read_text() + "{broken\n")
    for out in ("first", "from-the-cache"):
        err = train(*flags(steps=1), "--data", data, "--out", out).err
        assert "Skipped 2 of the 8" in err and "bare has no summary" in err and "line 8" in err
    write_jsonl(data, [{"text": story["text"]} for story in stories[:6]])
    assert train(*flags(), "--data", data).refused("6 of the 6", "--summary-field")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--batch-size", 0], ["--batch-size", "1 or more"]),
        (["--lr", "nan"], ["--lr"]),
        (["--noise", "mask"], ["--noise", "does not apply"]),
        (["--set", "pooling=max"], ["mean, cls"]),
        (["--set", "dropout"], ["KEY=VALUE"]),
        (["--set", "dropout=some"], ["a number"]),
        (["--layers", 9], ["--layers 9", "2"]),
        (["--epochs", 1], ["not both"]),
        (["--device", "abacus"], ["abacus", "--device cpu"]),
        (["--data", "sample:ja"], ["cannot read Japanese", "multilingual"]),
        (["--limit", 1], ["one document"]),
    ],
)
def test_a_mistake_gets_one_line_and_starts_no_run(train, flags, arguments, words, tmp_path):
    assert train(*flags(), *arguments).refused(*words)
    assert not (tmp_path / "runs/bertsum-ext").exists()


@pytest.mark.parametrize("names", [("train.jsonl", "valid.jsonl"), ("train-00000-of-00001.jsonl", "Test.jsonl")])
def test_a_datasets_folder_is_not_trained_on_whole(train, flags, stories, tmp_path, names):
    (tmp_path / "news").mkdir()
    paths = [write_jsonl(tmp_path / "news" / name, stories[:6]) for name in names]
    assert train(*flags(), "--data", "news").refused(f"--data news/{names[0]} --valid news/{names[1]}")
    paths[1].rename(tmp_path / "news" / "test-drives.jsonl")
    assert train(*flags(steps=1), "--data", "news").status == 0


def test_a_resumed_run_stays_on_its_device(train, flags, monkeypatch):
    train(*flags(), "--out", "run")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(loop.Trainer, "train", lambda self: sys.exit(self.ranks.device.type))
    with pytest.raises(SystemExit, match="cpu"):
        train("--task", "bertsum-ext", "--out", "run", "--resume", "--steps", 9)


def test_workers_prepare_the_same_examples_in_the_same_order(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "CHUNK", 3)
    documents = [Document(str(number), "x" * (number % 7)) for number in range(100)]

    def prepare(document):
        return [ord(char) for char in document.text], [int(document.id)]

    examples.write_examples(tmp_path, documents, prepare)
    stored = examples.Examples.open(tmp_path)
    assert [tuple(stored[index]) for index in range(len(stored))] == [prepare(each) for each in documents]


def test_workers_split_japanese_as_one_process_does(tmp_path):
    documents = [Document(str(number), f"{number}番目の電車は止まった。") for number in range(5000)]

    def prepare(document):
        return [[len(word) for word in minisum.tokenizer.mecab_words(document.text)]]

    examples.write_examples(tmp_path, documents, prepare)
    stored = examples.Examples.open(tmp_path)
    assert [stored[index] for index in range(5000)] == [prepare(each) for each in documents]


def test_a_second_start_tokenizes_no_training_text(train, flags, monkeypatch, tmp_path):
    train(*flags("bert-seq2seq", steps=1), "--out", "first")
    monkeypatch.setattr("minisum.training.corpus.Corpus.training", lambda self: 1 / 0)
    assert train(*flags("bert-seq2seq", steps=1), "--out", "second").status == 0
    torch.testing.assert_close(state(tmp_path / "second"), state(tmp_path / "first"), atol=0, rtol=0)


def test_the_cache_is_reused_until_the_data_changes(train, flags, stories, tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", stories[:6])
    for out, expected in (("a", 1), ("b", 1), ("c", 2)):
        if out == "c":
            write_jsonl(data, stories[1:7])
        train(*flags(steps=1), "--data", data, "--out", out)
        assert len(list(tmp_path.glob(".minisum-cache/*/ids"))) == expected


def test_updates_equal_those_of_torchs_adamw_after_clipping():
    torch.manual_seed(0)
    ours, x = torch.nn.Linear(4, 3), 10 * torch.randn(5, 4)
    theirs, settings = copy.deepcopy(ours), Settings(task="bart", lr=0.1, new_lr=0.1, weight_decay=0.5)
    optimizer = Optimizer(ours, ours.parameters(), settings, total=3)
    groups = [{"params": theirs.weight, "weight_decay": 0.5}, {"params": theirs.bias, "weight_decay": 0.0}]
    reference = torch.optim.AdamW(groups)
    for step in (1, 2, 3):
        for model in (ours, theirs):
            model(x).square().sum().backward()
        optimizer.update(step)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        for group in reference.param_groups:
            group["lr"] = optimizer.rates(step)["pretrained"]
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("task", TRAINED_TASKS)
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_last_validations_fast_kernels_give_the_plain_loss(task, precision, tmp_path, monkeypatch):
    monkeypatch.setattr("minisum.fast.devices.has_bf16", lambda device: True)  # emulated, if need be
    short = {"max_summary_tokens": 6} if task in ("bart", "bertsum-abs", "bert-seq2seq") else {}
    tiny = {"init": "none", "size": "tiny", "layers": 1, "max_tokens": 32, "limit": 12, "device": "cpu"}
    run = minisum.train(task=task, steps=1, precision=precision, out=tmp_path / "run", **tiny, **short)
    plain, fast = read_jsonl(run / "metrics.jsonl")[-2:]
    assert (plain["split"], fast["split"]) == ("valid", "final")
    assert fast["loss"] == pytest.approx(plain["loss"], rel=1e-5 if precision == "fp32" else 0.03)


def test_a_small_pretraining_run_goes_on_like_random_weights_and_a_published_model_with_care(micro_bert, tmp_path):
    def settings(task, init, name):
        run = minisum.train(task=task, init=init, size="tiny", steps=1, limit=4, out=tmp_path / name)
        return json.loads((run / "run.json").read_text())["settings"]

    settings("bert-pretrain", "none", "ours")
    ours, published = settings("bertsum-ext", tmp_path / "ours", "a"), settings("bertsum-ext", micro_bert, "b")
    assert (ours["lr"], ours["frozen_share"]) == (1e-3, 0)
    assert (published["lr"], published["frozen_share"]) == (1e-4, 0.5)
