"""What only a GPU can show. They need no network: `pytest tests/test_cuda.py`."""

import math

import pytest
import torch
from conftest import read_jsonl, save_random_bart
from torch.profiler import ProfilerActivity, profile

import minisum
from minisum.inference.abstractive import Generator
from minisum.models.attention import attend
from minisum.training.loop import Trainer
from minisum.training.tasks import TASKS
from minisum.weights.checkpoint import load_checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = torch.device("cuda")
SEARCH = {"beams": 4, "max_length": 24, "no_repeat_ngram": 3, "truncate": True}


@pytest.fixture(scope="module")
def bart(tmp_path_factory, vocabulary):
    folder = tmp_path_factory.mktemp("bart")
    save_random_bart(folder, vocabulary, width=128, deviation=0.2)
    return folder


@pytest.mark.parametrize("kind", ["self", "causal", "padded", "step"])
def test_attention_runs_on_a_fused_kernel_that_is_not_cudnn(kind):
    queries = 4 if kind == "step" else 77
    q, k = (torch.randn(2, 4, n, 64, device=CUDA, dtype=torch.float16, requires_grad=True) for n in (queries, 77))
    mask = None if kind in ("self", "causal") else (torch.arange(77, device=CUDA) < 50).expand(2, 1, -1)
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        attend(q, k, k, mask, kind == "causal", 0.0).sum().backward()
    names = " ".join(event.key for event in profiler.key_averages())
    assert "flash_attention" in names or "efficient_attention" in names
    assert "cudnn" not in names and "attention_math" not in names


def test_fp32_gives_what_the_cpu_gives(bart, extractive_run, stories):
    texts = [story["text"] for story in stories[:5]]
    for folder, options in ((bart, SEARCH), (extractive_run, {})):
        on_cpu, on_gpu = (
            minisum.load(folder, device, "fp32").summarize(texts, **options) for device in ("cpu", "cuda")
        )
        assert on_gpu == on_cpu


def test_a_graph_gives_the_eager_tokens_and_is_captured_once(bart, stories, capsys):
    checkpoint = load_checkpoint(bart)
    checkpoint.model.to(CUDA)
    replayed, eager = Generator(checkpoint, CUDA), Generator(checkpoint, CUDA, replay=False)
    memory = []
    for count in (2, 7, 3, 8, 5):
        texts = [story["text"][: 90 * count] for story in stories[count : 2 * count]]
        assert replayed.summarize(texts, **SEARCH) == eager.summarize(texts, **SEARCH)
        memory.append(torch.cuda.memory_allocated())
    assert len(replayed.generate.replayed.captured) == 1 and memory[-1] <= memory[1]
    assert "without a CUDA graph" not in capsys.readouterr().err


@pytest.mark.parametrize("task", [task for task in TASKS if task != "wordpiece"])
def test_every_task_trains_without_waiting_for_the_device(task, tmp_path, monkeypatch):
    update = Trainer.update

    def strict_update(trainer):
        torch.cuda.set_sync_debug_mode("error" if trainer.step else "default")  # the first sets the optimizer up
        try:
            update(trainer)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "update", strict_update)
    run = minisum.train(task=task, init="none", size="tiny", steps=30, device="cuda", out=tmp_path / "run")
    losses = [record["loss"] for record in read_jsonl(run / "metrics.jsonl") if record["split"] == "train"]
    assert all(map(math.isfinite, losses)) and sum(losses[-5:]) < sum(losses[:5])


def test_blocks_compile(tmp_path, capsys):
    minisum.train(task="bart", init="none", size="tiny", steps=4, compile=True, device="cuda", out=tmp_path / "run")
    assert "without torch.compile" not in capsys.readouterr().err


def test_packed_attention_runs_and_agrees_with_the_cpu(micro_bert, capsys):
    texts = ["Rain fell all day on the town and the river.", "Rain fell all day on the town."]
    expected, packed = (minisum.load(micro_bert, device).features(texts) for device in ("cpu", "cuda"))
    torch.testing.assert_close(packed, expected, atol=0.1, rtol=0)
    assert "Padding the batches" not in capsys.readouterr().err
