"""Where a run's weights and vocabulary come from: `--init`, or by default the encoder that suits the language."""

import math
from dataclasses import replace
from typing import Any

from torch import nn

from minisum.data.readable import MULTILINGUAL_BERT, why_unreadable
from minisum.messages import UserError, notice
from minisum.models.bart import Bart, BartConfig
from minisum.models.bert import Bert, BertConfig
from minisum.tokenizer import Tokenizer
from minisum.training.corpus import Corpus
from minisum.training.settings import Settings
from minisum.training.tasks.wordpiece import learn_vocabulary
from minisum.weights.checkpoint import Checkpoint, load_checkpoint

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_LAYERS = 3  # of 12, so that a laptop trains it in under an hour
SIZES = {
    "tiny": {"width": 128, "layers": 2, "heads": 2, "ffn_width": 512},
    "small": {"width": 256, "layers": 3, "heads": 4, "ffn_width": 1024},
    "base": {"width": 768, "layers": 12, "heads": 12, "ffn_width": 3072},
    "large": {"width": 1024, "layers": 24, "heads": 16, "ffn_width": 4096},
}


def starting_point(settings: Settings, corpus: Corpus) -> Checkpoint:
    """What `--init` names. Its model is None where the weights are to be random."""
    if settings.init == "none":
        return Checkpoint(None, learn_vocabulary(settings, corpus))
    start = load_checkpoint(str(settings.init), settings.mecab_dict, **dropouts(settings))
    known = start.usage.get("language")
    reasons = [why for each in corpus.first if (why := why_unreadable(start.tokenizer, each.text, known))]
    if 2 * len(reasons) > len(corpus.first):
        raise UserError(f"cannot start from {settings.init}: {reasons[0]}")
    return start


def needs_care(start: Checkpoint, width: int) -> bool:
    """Whether the weights call for a low rate and frozen layers. A small pretraining run has too little to lose."""
    is_small_run = start.usage.get("task") in ("bert-pretrain", "bart-pretrain") and width <= SIZES["small"]["width"]
    return start.model is not None and not is_small_run


def dropouts(settings: Settings) -> dict[str, float]:
    return {"dropout": settings.dropout, "attention_dropout": settings.attention_dropout}


def random_shape(settings: Settings, tokenizer: Tokenizer) -> dict[str, Any]:
    shape = SIZES[settings.size] | ({"layers": settings.layers} if settings.layers else {})
    return {"vocab_size": len(tokenizer), **shape, **dropouts(settings)}


def start_bart(settings: Settings, corpus: Corpus) -> Checkpoint:
    """The model and its tokenizer, with no settings of a search but the markers that begin and end a target."""
    start = starting_point(settings, corpus)
    model, tokenizer = start.model, start.tokenizer
    if model is None:
        shape = random_shape(settings, tokenizer)
        layers = settings.layers or min(shape["layers"], max(shape["layers"] // 2, 3))  # base is 6 + 6, large 12 + 12
        positions = max(settings.max_tokens or 0, BartConfig.positions)
        model = Bart(replace(BartConfig(**shape), layers=layers, decoder_layers=layers, positions=positions))
    elif not isinstance(model, Bart):
        raise UserError(f"{settings.task} starts from a BART, and {settings.init} is a BERT; use --task bert-seq2seq")
    elif settings.layers not in (None, model.config.layers):
        raise UserError("--layers cuts a BERT; a pretrained BART keeps all of its own")
    if settings.frozen_share:
        raise UserError("frozen_share freezes a BERT's layers; a BART is trained whole")
    settings.max_tokens = settings.max_tokens or model.config.positions
    if max(settings.max_tokens, getattr(settings, "max_summary_tokens", 0) + 1) > model.config.positions:
        raise UserError(f"this BART has {model.config.positions} positions; lower --max-tokens or --max-summary-tokens")
    settings.settle_rates(model.config.width, needs_care(start, model.config.width))
    markers = {"decoder_start_token_id": tokenizer.end_id, "forced_bos_token_id": tokenizer.start_id}
    return Checkpoint(model, tokenizer, generation=markers | {"eos_token_id": tokenizer.end_id})


def start_bert(settings: Settings, corpus: Corpus, frozen_share: float = 0.0) -> tuple[Bert, Checkpoint]:
    """The encoder, and the checkpoint that it came from. `frozen_share` is the task's default for a pretrained one."""
    if settings.init is None:
        settings.init = ENGLISH_ENCODER if corpus.language == "en" else MULTILINGUAL_BERT
        settings.layers = settings.layers or (None if corpus.language == "en" else MULTILINGUAL_LAYERS)
    start = starting_point(settings, corpus)
    if start.model is None:
        bert = Bert(BertConfig(**random_shape(settings, start.tokenizer)))
    elif not hasattr(start.model, "bert"):
        raise UserError(f"{settings.task} starts from a BERT, and {settings.init} is a BART; use --task bart")
    else:
        bert = start.model.bert
        if (settings.layers or 0) > bert.config.layers:
            raise UserError(f"--layers {settings.layers} is more than the {bert.config.layers} of {settings.init}")
        bert.keep_layers(settings.layers or bert.config.layers)
    if settings.frozen_share is None:
        settings.frozen_share = frozen_share if needs_care(start, bert.config.width) else 0.0
    settings.max_tokens = settings.max_tokens or min(bert.config.positions, max(start.usage.get("max_tokens", 0), 512))
    settings.settle_rates(bert.config.width, needs_care(start, bert.config.width))
    if settings.max_tokens > bert.config.positions and start.model:
        notice(f"Positions {bert.config.positions + 1} to {settings.max_tokens} are new, and start random.")
        settings.frozen_share = 0.0  # they lie under every layer, and must be learned
    bert.extend_positions(settings.max_tokens)
    return bert, start


def freeze_bottom(model: nn.Module, share: float | None) -> None:
    """Fix BERT's embeddings and its lowest layers, which then cost a forward pass and no more."""
    bert = getattr(model, "bert", None)
    if bert and share:
        bert.requires_grad_(False)
        for block in list(bert.blocks)[math.ceil(share * len(bert.blocks)) :]:
            block.requires_grad_(True)
