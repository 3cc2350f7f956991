import mmap
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from conftest import save_random_bart

import minisum
from minisum.data.batches import Batch
from minisum.fast import devices, linears, packing
from minisum.fast.inference import FastLinear, choose_kernel
from minisum.fast.memory import keeping_freed_memory
from minisum.fast.packing import AllAtOnce, run_packed, skip_padding
from minisum.fast.threads import side_by_side
from minisum.fast.training import ByteDropout, compile_blocks
from minisum.models.attention import attend_by_formula
from minisum.models.transformer import Encoder, StackConfig
from minisum.weights.checkpoint import load_checkpoint

KERNELS = [linears.packed, linears.stored_as_fp16, *linears.INTEGER_KERNELS]


@pytest.fixture(scope="module")
def bart(tmp_path_factory, vocabulary):
    """Wide enough for every layer to get a kernel, with weights that are exact in fp16."""
    folder = tmp_path_factory.mktemp("bart")
    save_random_bart(folder, vocabulary, width=64, deviation=0.1).half().float().save_pretrained(folder)
    return folder


@pytest.fixture
def no_kernels(monkeypatch):
    """A torch that has none of the private operators."""
    monkeypatch.setattr(linears, "ops", object())
    linears.works.cache_clear()
    yield
    linears.works.cache_clear()


def kernels_of(model):
    return {module.kernel for module in model.model.modules() if isinstance(module, FastLinear)}


def log_probs(model):
    tokens = torch.arange(5, 45)[None]
    with torch.inference_mode():
        return model.model.next_log_probs(tokens, model.model.encode(tokens, None))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", [(4, 256), (3, 50, 256)])
def test_each_kernel_that_passes_its_probe_equals_the_formula(kernel, shape):
    if not linears.works(kernel, torch.float32):
        pytest.skip("not on this processor")
    torch.manual_seed(0)
    weight, bias, x = torch.randn(128, 256).half().float() / 16, torch.randn(128), torch.randn(shape)
    error = (kernel(weight, bias)(x) - F.linear(x, weight, bias)).square().mean().sqrt()
    assert error < (0.04 if kernel in linears.INTEGER_KERNELS else 1e-5)


def test_the_probe_rejects_a_kernel_that_runs_but_is_wrong():
    assert not linears.works(lambda weight, bias: lambda x: F.linear(x, weight), torch.float32)


def test_fp16_storage_is_only_for_weights_that_it_holds_exactly():
    weight = torch.randn(300, 64).half().float()
    assert linears.fits_fp16(weight)
    weight[-1, -1] += 1e-5
    assert choose_kernel("decoder.0.ffn_in", weight, "fp32") is not linears.stored_as_fp16


def test_without_the_kernels_plain_pytorch_gives_the_same_result(bart, request, capsys):
    fast = log_probs(minisum.load(bart, device="cpu"))
    request.getfixturevalue("no_kernels")
    plain, int8 = minisum.load(bart, device="cpu"), minisum.load(bart, device="cpu", precision="int8")
    assert not kernels_of(plain) and not kernels_of(int8)
    assert "No int8 kernel" in capsys.readouterr().err
    torch.testing.assert_close(fast, log_probs(plain), atol=1e-4, rtol=0)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_lower_precisions_stay_close(bart, precision, monkeypatch):
    monkeypatch.setattr(devices, "has_bf16", lambda device: True)  # emulated where the processor lacks it
    model = minisum.load(bart, device="cpu", precision=precision)
    if precision == "int8" and kernels_of(model).isdisjoint(linears.INTEGER_KERNELS):
        pytest.skip("not on this processor")
    assert 0 < (log_probs(model) - log_probs(minisum.load(bart, device="cpu"))).abs().mean() < 0.05
    assert model.summarize("Rain fell on the town all day and the river rose.", min_length=5, max_length=8)


def test_bf16_trains_and_extracts(micro_bert, tmp_path, monkeypatch, stories, capsys):
    monkeypatch.setattr(devices, "has_bf16", lambda device: True)
    run = minisum.train(task="bertsum-ext", init=micro_bert, steps=2, limit=8, device="cpu", out=tmp_path / "run")
    assert "in bf16" in capsys.readouterr().err
    summary = minisum.load(run, device="cpu", precision="bf16").summarize(stories[0]["text"], sentences=2)
    assert len(summary.splitlines()) == 2


def test_hardware_without_bf16_uses_fp32_and_says_so(monkeypatch, capsys):
    monkeypatch.setattr(devices, "has_bf16", lambda device: False)
    assert devices.pick_precision("bf16", torch.device("cpu"), training=True) == "fp32"
    assert "no bf16" in capsys.readouterr().err


def test_byte_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = ByteDropout(0.1)(torch.ones(333, 601))
    assert (dropped == 0).float().mean() == pytest.approx(26 / 256, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.003)


def test_a_failing_compiler_costs_one_notice(monkeypatch, capsys):
    monkeypatch.setattr(torch, "compile", lambda *args, **kwargs: lambda *inputs: 1 / 0)
    encoder, x = Encoder(StackConfig(width=8, layers=2, heads=2, dropout=0, attention_dropout=0)), torch.ones(1, 3, 8)
    expected = encoder(x, None)
    compile_blocks(encoder)
    assert torch.equal(encoder(x, None), expected)
    assert capsys.readouterr().err.count("without torch.compile") == 1


@pytest.fixture
def padded():
    torch.manual_seed(0)
    encoder = Encoder(StackConfig(width=8, layers=2, heads=2, ffn_width=8)).eval()
    return encoder, torch.randn(3, 6, 8), Batch([{"tokens": [5] * n} for n in (4, 6, 1)], torch.device("cpu")).mask()


@pytest.fixture
def packed_as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(packing, "TextByText", lambda lengths: AllAtOnce.of(lengths, torch.device("cpu")))


def test_packed_texts_give_the_states_and_gradients_that_padded_ones_give(padded):
    encoder, x, mask = padded
    ours, expected = run_packed(encoder, x, mask.lengths), encoder(x, mask) * mask[..., None]
    torch.testing.assert_close(ours, expected)
    weights = list(encoder.parameters())
    torch.testing.assert_close(*(torch.autograd.grad((each * x).sum(), weights) for each in (ours, expected)))


def test_texts_are_packed_as_a_gpu_wants_them(padded, packed_as_on_a_gpu, monkeypatch):
    def text_by_text(q, k, v, starts, *_):
        """What the CUDA kernel is documented to compute, on (tokens, H, D/H)."""
        parts = (each.transpose(0, 1).split(starts.diff().tolist(), dim=1) for each in (q, k, v))
        return torch.cat(list(map(F.scaled_dot_product_attention, *parts)), dim=1).transpose(0, 1)

    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", text_by_text)
    encoder, x, mask = padded
    torch.testing.assert_close(run_packed(encoder, x, mask.lengths), encoder(x, mask) * mask[..., None])


def test_where_packed_attention_fails_padding_takes_over(padded, packed_as_on_a_gpu, capsys):
    encoder, x, mask = padded
    expected = encoder(x, mask)
    skip_padding(encoder)  # a CPU has no such kernel
    assert torch.equal(encoder(x, mask), expected) and torch.equal(encoder(x, mask), expected)
    assert capsys.readouterr().err.count("Padding the batches") == 1


@pytest.mark.parametrize("queries", [3, 20])
@pytest.mark.parametrize("hiding", ["nothing", "padding", "the future"])
def test_the_formula_equals_the_fused_kernel(queries, hiding):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 4, queries, 8)
    mask = torch.arange(queries) < torch.tensor([2, queries])[:, None, None] if hiding == "padding" else None
    causal = hiding == "the future"
    expected = F.scaled_dot_product_attention(q, k, v, None if mask is None else mask[:, None], is_causal=causal)
    torch.testing.assert_close(attend_by_formula(q, k, v, mask, causal, 0.0), expected)
    assert not torch.allclose(attend_by_formula(q, k, v, mask, causal, 0.5), expected, atol=0.1)


def test_an_update_with_every_shortcut_equals_a_plain_one(tmp_path, monkeypatch):
    flags = {"task": "bart", "init": "none", "size": "tiny", "steps": 2, "limit": 12, "vocab_size": 300, "dropout": 0}
    flags |= {"device": "cpu", "precision": "fp32", "adam_eps": 1e-3, "max_length": 4, "validations": 1}
    fast = minisum.train(**flags, out=tmp_path / "fast")
    monkeypatch.setattr("minisum.training.launch.prepare_for_training", lambda *arguments: None)
    plain = minisum.train(**flags, out=tmp_path / "plain")
    torch.testing.assert_close(*(load_checkpoint(run).model.state_dict() for run in (fast, plain)))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is told")
def test_freed_memory_is_kept_and_afterwards_given_back():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    with keeping_freed_memory():
        tensor = torch.ones(100_000_000)
        held = resident()
        del tensor
        assert resident() > held - 100e6
    assert resident() < held - 300e6


@pytest.mark.parametrize(("items", "threads_each"), [(5, 4), (6, 2), (11, 2), (12, 1)])
def test_batches_side_by_side_keep_their_order_and_modes_and_give_the_threads_back(items, threads_each):
    def compute(item):
        return item, torch.get_num_threads(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")

    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        with torch.autocast("cpu"):
            done = list(side_by_side(compute, range(items), torch.device("cpu")))
        assert done == [(item, threads_each, True, True) for item in range(items)]
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 4
    finally:
        torch.set_num_threads(before)
