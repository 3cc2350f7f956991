"""A checkpoint is a folder in the hub's layout, whether someone published it or a run wrote it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from minisum.messages import UserError
from minisum.models.bart import Bart
from minisum.tokenizer import TOKENIZER_FILES, Tokenizer, read_tokenizer
from minisum.weights.configs import Json, build_model, describe_model
from minisum.weights.files import read_json, write_json
from minisum.weights.hub import locate
from minisum.weights.names import BART_NAMES, BERT_NAMES
from minisum.weights.tensors import read_weights, write_safetensors

FORMAT_VERSION = 1
# The keys of generation_config.json that our search follows, and those that would need another search.
SEARCH_KEYS = (
    "num_beams min_length max_length min_new_tokens max_new_tokens length_penalty no_repeat_ngram_size "
    "early_stopping decoder_start_token_id eos_token_id forced_bos_token_id forced_eos_token_id lines"
).split()
OTHER_SEARCHES = {
    "do_sample": False,
    "num_beam_groups": 1,
    "repetition_penalty": 1.0,
    "encoder_no_repeat_ngram_size": 0,
    "bad_words_ids": [],
    "suppress_tokens": [],
}


@dataclass
class Checkpoint:
    model: Any  # one of minisum.models, or None for a vocabulary alone
    tokenizer: Tokenizer
    usage: Json = field(default_factory=dict)  # how a run means it to be used: task, max_tokens, sentences...
    generation: Json = field(default_factory=dict)  # the search's settings, under transformers' names

    def save(self, folder: Path) -> None:
        """Write the weights and settings; the tokenizer, which never changes, is saved once when a run begins."""
        if self.model is not None:
            names = BART_NAMES if isinstance(self.model, Bart) else BERT_NAMES
            write_safetensors(folder / "model.safetensors", names.to_hub(self.model.state_dict()))
        self.save_settings(folder)

    def save_settings(self, folder: Path) -> None:
        config: Json = {"minisum": {}} if self.model is None else describe_model(self.model)
        markers = {"pad_token_id": self.tokenizer.pad_id}
        if self.generation:
            markers |= {key: self.generation[key] for key in ("decoder_start_token_id", "eos_token_id")}
            markers["bos_token_id"] = self.tokenizer.start_id
            write_json(folder / "generation_config.json", markers | self.generation)
        config["minisum"] |= {"format": FORMAT_VERSION, "usage": self.usage}
        write_json(folder / "config.json", config | markers)


class _NoInitialization(TorchFunctionMode):
    """Skips drawing the random weights that are about to be replaced."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return None if func.__name__ in ("normal_", "uniform_", "kaiming_uniform_") else func(*args, **kwargs or {})


def load_checkpoint(name: str | Path, mecab_dict: str | None = None, **changes: Any) -> Checkpoint:
    """Open a run, a folder or a hub name. `changes` replace settings of the BERT or BART, such as its dropout."""
    folder = locate(name, [*TOKENIZER_FILES, "generation_config.json"], weights=True)
    paths = [path for path in (folder / "config.json", folder / "bert_config.json") if path.exists()]
    if not paths:
        raise UserError(f"{name} is not a checkpoint: it has no config.json")
    config = read_json(paths[0])
    try:
        return _load(folder, config, mecab_dict, changes)
    except UserError as error:
        raise UserError(f"cannot load {name}: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"cannot load {name}: its config.json is malformed ({error!r})") from None


def _load(folder: Path, config: Json, mecab_dict: str | None, changes: Json) -> Checkpoint:
    ours = config.setdefault("minisum", {})
    if ours.get("format", FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError(f"it is in format {ours['format']}, and this minisum reads up to {FORMAT_VERSION}; upgrade it")
    usage = {**ours.get("usage", {})}
    if usage.get("task") == "wordpiece":
        return Checkpoint(None, read_tokenizer(folder, mecab_dict), usage)

    is_bart = config.setdefault("model_type", "bert") == "bart"  # Google's own configs name no type
    names = BART_NAMES if is_bart else BERT_NAMES
    tensors = read_weights(folder)
    if not is_bart and "head" not in ours:  # a published BERT: take the heads that it came with
        heads = {"masked_words": "cls.predictions.bias", "next_sentence": "cls.seq_relationship.bias"}
        ours |= {"head": "pretraining", "head_config": {head: key in tensors for head, key in heads.items()}}
    with torch.device("meta"), _NoInitialization():  # shapes alone: nothing is allocated on a config's word
        model: Any = build_model(config, changes)
    if is_bart:
        if config.get("architectures") == ["BartModel"]:  # published as it was pretrained, as bart-base is
            usage.setdefault("task", "bart-pretrain")
        tensors.setdefault("final_logits_bias", torch.zeros(1, model.config.vocab_size))
    model.load_state_dict(names.from_hub(tensors, model.state_dict()), assign=True)

    tokenizer = read_tokenizer(folder, mecab_dict)
    sizes = (model if is_bart else model.bert).config
    rows = sizes.vocab_size
    for key, allowed in (("max_tokens", range(4, sizes.positions + 1)), ("sentences", range(1, 2**20))):
        if key in usage and not (type(usage[key]) is int and usage[key] in allowed):
            raise UserError(f"its {key} is {usage[key]!r}, and must be from {allowed[0]} to {allowed[-1]}")
    if len(tokenizer) - (tokenizer.mask_id == rows) > rows:  # bart-large-cnn has no row for its last piece, <mask>
        raise UserError(f"its vocabulary has {len(tokenizer):,} pieces but its weights only {rows:,}")
    return Checkpoint(model.eval(), tokenizer, usage, _generation(folder, config, rows))


def _generation(folder: Path, config: Json, pieces: int) -> Json:
    path = folder / "generation_config.json"
    given = {key: value for key, value in (read_json(path) if path.exists() else config).items() if value is not None}
    for key, off in OTHER_SEARCHES.items():
        if given.get(key, off) != off:
            raise UserError(f"it asks for {key} = {given[key]!r}, which minisum's search lacks; remove that setting")
    settings = {key: given[key] for key in SEARCH_KEYS if key in given}
    for key, value in settings.items():
        if isinstance(value, list) and len(value) == 1:  # transformers allows several end tokens, and so a list
            settings[key] = value = value[0]
        lowest = {"num_beams": 1, "max_length": 2, "max_new_tokens": 1}.get(key, 0)
        fits = type(value) is int and lowest <= value < (pieces if key.endswith("_id") else 2**20)
        if key == "length_penalty":
            fits = type(value) in (int, float)
        if not (value in (True, False, "never") if key == "early_stopping" else fits):
            raise UserError(f"it gives {value!r} for {key}, which minisum's search cannot follow")
    return settings
