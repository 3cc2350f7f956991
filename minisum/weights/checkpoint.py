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
from minisum.weights.configs import build_model, describe_model
from minisum.weights.files import Json, write_json
from minisum.weights.generation import read_generation
from minisum.weights.header import Header, naming_faults, read_header, write_header
from minisum.weights.hub import locate
from minisum.weights.names import BART_NAMES, BERT_NAMES
from minisum.weights.tensors import read_weights, write_safetensors


@dataclass
class Checkpoint:
    model: Any  # one of minisum.models, or None for a vocabulary alone
    tokenizer: Tokenizer
    usage: Json = field(default_factory=dict)  # how a run means it to be used: task, max_tokens, sentences...
    generation: Json = field(default_factory=dict)  # the search's settings, under transformers' names

    def save(self, folder: Path) -> None:
        """Write the weights and settings; the tokenizer, which never changes, is saved once when a run begins."""
        names = BART_NAMES if isinstance(self.model, Bart) else BERT_NAMES
        write_safetensors(folder / "model.safetensors", names.to_hub(self.model.state_dict()))
        self.save_settings(folder)

    def save_settings(self, folder: Path) -> None:
        markers = {"pad_token_id": self.tokenizer.pad_id}
        if self.generation:
            markers |= {key: self.generation[key] for key in ("decoder_start_token_id", "eos_token_id")}
            markers["bos_token_id"] = self.tokenizer.start_id
            write_json(folder / "generation_config.json", markers | self.generation)
        write_header(folder, describe_model(self.model) | markers, self.usage)


class _NoInitialization(TorchFunctionMode):
    """Skips drawing the random weights that are about to be replaced."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return None if func.__name__ in ("normal_", "uniform_", "kaiming_uniform_") else func(*args, **kwargs or {})


def load_checkpoint(name: str | Path, mecab_dict: str | None = None, **changes: Any) -> Checkpoint:
    """Open a run, a folder or a hub name. `changes` replace settings of the BERT or BART, such as its dropout."""
    locate(name, [*TOKENIZER_FILES, "generation_config.json"], weights=True)  # downloads what is missing
    header = read_header(name)
    if header.vocabulary_only:
        return Checkpoint(None, read_tokenizer(header.folder, mecab_dict), header.usage)
    with naming_faults(name):
        return _load(header, mecab_dict, changes)


def _load(header: Header, mecab_dict: str | None, changes: Json) -> Checkpoint:
    folder, config, ours, usage = header.folder, header.config, header.config["minisum"], header.usage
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
    return Checkpoint(model.eval(), tokenizer, usage, read_generation(folder, config, rows))
