"""Two CPU ranks under torchrun, on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from conftest import ROOT, read_jsonl

from minisum.weights.tensors import read_safetensors

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks through /proc")


def torchrun(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--local-addr", "127.0.0.1"]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    command = map(str, [*launcher, *rendezvous, ROOT / "train.py", *arguments])
    return subprocess.Popen(
        list(command), stderr=subprocess.PIPE, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )


def flags(task, init):
    """Seven documents in updates of two: the last of each epoch leaves a rank with nothing of its own."""
    run = ["--task", task, "--init", init, "--limit", 8, "--batch-size", 2, "--device", "cpu", "--precision", "fp32"]
    return [*run, "--set", "dropout=0", "adam_eps=1e-4"]


def assert_same_weights(first, second):
    weights = [read_safetensors(Path(folder, "model.safetensors"))[0] for folder in (first, second)]
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


@pytest.mark.parametrize("task", ["bertsum-abs", "bert-pretrain"])
def test_two_ranks_give_the_weights_of_one(task, train, micro_bert):
    run = [*flags(task, micro_bert), *["max_summary_tokens=8"] * (task == "bertsum-abs"), "--epochs", 3]
    with torchrun(*run, "--out", "two") as job:
        _, err = job.communicate(timeout=200)
    assert job.returncode == 0 and err.count("Try it") == 1, err
    train(*run, "--out", "one")
    assert_same_weights("one", "two")
    one, two = (read_jsonl(f"{folder}/metrics.jsonl")[-1] for folder in ("one", "two"))
    assert two["loss"] == pytest.approx(one["loss"], abs=1e-4)


def test_a_killed_rank_ends_the_job_and_resuming_finishes_it(train, micro_bert):
    run = [*flags("bertsum-ext", micro_bert), "save_minutes=0", "--steps", 30]
    with torchrun(*run, "--out", "two") as job:
        while job.poll() is None and not Path("two/resume.safetensors").exists():
            time.sleep(0.01)
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(ranks[-1]), signal.SIGKILL)
        job.communicate(timeout=25)
    assert job.returncode != 0
    with torchrun(*run, "--out", "two", "--resume") as job:
        _, err = job.communicate(timeout=200)
    assert job.returncode == 0 and "resuming after step" in err, err
    train(*run, "--out", "one")
    assert_same_weights("one", "two")
