import json
import pickle
import random
import shutil

import pytest
import safetensors.torch
import torch
import transformers

import minisum
from minisum.messages import UserError
from minisum.weights.checkpoint import load_checkpoint
from minisum.weights.files import replacing
from minisum.weights.tensors import read_safetensors, write_safetensors

TENSORS = {
    "matrix": torch.arange(6.0).view(2, 3).T,
    "odd": torch.tensor([True, False, True]),
    "half": torch.ones(3, dtype=torch.bfloat16),
    "scalar": torch.tensor(7),
    "empty": torch.zeros(0, 4),
}


@pytest.fixture
def folder(micro_bert, tmp_path):
    return shutil.copytree(micro_bert, tmp_path / "model")


def change_weights(folder, change):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    change(tensors)
    write_safetensors(folder / "model.safetensors", tensors)


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_safetensors_agree_with_the_reference_library_both_ways(tmp_path):
    write_safetensors(tmp_path / "ours", TENSORS, {"note": "東京"})
    safetensors.torch.save_file({name: each.contiguous() for name, each in TENSORS.items()}, tmp_path / "theirs")
    for read in (read_safetensors(tmp_path / "theirs")[0], safetensors.torch.load((tmp_path / "ours").read_bytes())):
        torch.testing.assert_close(read, TENSORS, atol=0, rtol=0)
    assert read_safetensors(tmp_path / "ours")[1]["note"] == "東京"


def test_a_damaged_safetensors_file_is_read_or_refused_but_never_crashes(tmp_path):
    write_safetensors(tmp_path / "whole", TENSORS)
    whole, rng, refused = (tmp_path / "whole").read_bytes(), random.Random(0), 0
    for trial in range(1500):
        place = rng.randrange(len(whole))
        patch = rng.choice([b"", b"-", b"9", b"1e99", b"[", b'"', b"null", b"\xff", b"9" * 30])
        (tmp_path / f"{trial}").write_bytes(whole[:place] + patch + whole[place + rng.choice([1, len(patch), 999]) :])
        try:
            read_safetensors(tmp_path / f"{trial}")
        except UserError as error:
            refused += "\n" not in str(error)
    assert refused > 1000


@pytest.mark.parametrize("old_format", [False, True])
def test_a_pickled_checkpoint_with_older_names_gives_the_same_model(folder, old_format):
    expected = load_checkpoint(folder).model.state_dict()
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    older = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): t for name, t in tensors.items()
    }
    torch.save(older, folder / "pytorch_model.bin", _use_new_zipfile_serialization=not old_format)
    (folder / "model.safetensors").unlink()
    try:
        torch.load(folder / "pytorch_model.bin", weights_only=True)
    except pickle.UnpicklingError:  # torch 2.16 no longer reads the old format safely
        with pytest.raises(UserError, match="save it again"):
            load_checkpoint(folder)
    else:
        torch.testing.assert_close(load_checkpoint(folder).model.state_dict(), expected, atol=0, rtol=0)


def test_code_in_a_pickle_is_not_run(folder, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (folder / "model.safetensors").unlink()
    torch.save({"weight": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="more than named tensors"):
        load_checkpoint(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("bert.encoder.layer.1.attention.self.key.bias"), "lack .*layer.1.*key.bias"),
        (lambda tensors: tensors.update({"bert.adapter.weight": torch.ones(1)}), "adapter.*no place"),
        (lambda tensors: tensors.update({"bert.embeddings.LayerNorm.bias": torch.ones(5)}), r"shape \(5,\)"),
    ],
)
def test_loading_is_strict(folder, change, message):
    change_weights(folder, change)
    with pytest.raises(UserError, match=message):
        load_checkpoint(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "roberta"}, "'roberta' model"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"num_hidden_layers": 10**9}, "layers"),
        ({"hidden_size": 2**23}, "shape"),
        ({"hidden_size": "wide"}, "width"),
        ({"num_attention_heads": 5}, "5 attention heads"),
        ({"hidden_dropout_prob": 7}, "dropout"),
        ({"minisum": {"format": 99}}, "upgrade"),
        ({"eos_token_id": 10**6}, "eos_token_id"),
        ({"num_beams": False}, "num_beams"),
        ({"max_length": 0}, "max_length"),
        ({"minisum": {"head": "pretraining", "head_config": {"masked_words": {"x": 3}}}}, "masked_words"),
        ({"minisum": {"usage": {"sentences": "two"}}}, "sentences"),
        ({"do_sample": True}, "do_sample"),
        ({"minisum": []}, "malformed"),
        ({"minisum": {"usage": "Rain fell."}}, "malformed"),
        ({"minisum": {"usage": {"max_tokens": 10**6}}}, "max_tokens"),
    ],
)
def test_a_foreign_or_hostile_config_is_named(folder, changes, message):
    change_config(folder, **changes)
    with pytest.raises(UserError, match=message):
        load_checkpoint(folder)


def test_a_truncated_checkpoint_gets_one_line(folder, sample):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    assert sample("--ckpt", folder, "--text", "A [MASK].").refused("cut short")


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError), replacing(tmp_path / "file") as file:
        file.write(b"half")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_run_opens_in_transformers_with_its_own_encoder(extractive_run):
    model, info = transformers.AutoModel.from_pretrained(
        extractive_run, add_pooling_layer=False, output_loading_info=True
    )
    assert not info["missing_keys"]
    inputs = transformers.AutoTokenizer.from_pretrained(extractive_run)("Rain fell.", return_tensors="pt")
    ours = minisum.load(extractive_run, device="cpu").features("Rain fell.")
    torch.testing.assert_close(ours, model(**inputs).last_hidden_state[0].detach(), atol=1e-4, rtol=0)
