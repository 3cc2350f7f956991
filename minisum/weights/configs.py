"""config.json in both directions: the hub's keys for BERT and BART, and a `minisum` section for what we add."""

from dataclasses import asdict, fields
from typing import Any, get_origin

from torch import nn

from minisum.messages import UserError
from minisum.models.bart import Bart, BartConfig
from minisum.models.bert import Bert, BertConfig
from minisum.models.bert_heads import BertClassifier, BertPretraining, ClassifierConfig, PretrainingConfig
from minisum.models.bertsum import BertSumConfig, BertSumExt
from minisum.models.seq2seq import BertSeq2Seq, Seq2SeqConfig
from minisum.weights.files import Json

# Ours -> the hub's. Where two keys are named, we have one setting for both.
BERT_KEYS = {
    "vocab_size": "vocab_size",
    "positions": "max_position_embeddings",
    "segments": "type_vocab_size",
    "width": "hidden_size",
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "ffn_width": "intermediate_size",
    "dropout": "hidden_dropout_prob",
    "attention_dropout": "attention_probs_dropout_prob",
    "norm_eps": "layer_norm_eps",
}
BART_KEYS = {
    "vocab_size": "vocab_size",
    "positions": "max_position_embeddings",
    "width": "d_model",
    "layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "heads": "encoder_attention_heads decoder_attention_heads",
    "ffn_width": "encoder_ffn_dim decoder_ffn_dim",
    "dropout": "dropout",
    "attention_dropout": "attention_dropout",
    "ffn_dropout": "activation_dropout",
}
# Settings that change what a model computes, and the one value of each that we implement.
ASSUMED = {
    "hidden_act": "gelu",
    "activation_function": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "scale_embedding": False,
    "normalize_before": False,
    "add_final_layer_norm": False,
    "tie_word_embeddings": True,
}
# The models that are built as Model(bert, config), by their name in the `minisum` section.
BERT_HEADS: dict[str, tuple[type[nn.Module], type]] = {
    "pretraining": (BertPretraining, PretrainingConfig),
    "classifier": (BertClassifier, ClassifierConfig),
    "bertsum-ext": (BertSumExt, BertSumConfig),
    "seq2seq": (BertSeq2Seq, Seq2SeqConfig),
}
MAX_LAYERS = 200


def build_model(config: Json, changes: Json) -> nn.Module:
    """The model that a config.json describes, with `changes` to its BertConfig or BartConfig."""
    kind = config.get("model_type")
    if kind not in ("bert", "bart"):
        raise UserError(f"this is a {kind!r} model, and minisum reads only 'bert' and 'bart'")
    for key, value in ASSUMED.items():
        if config.get(key, value) != value:
            raise UserError(f"config.json has {key} = {config[key]!r}, and minisum implements only {value!r}")
    if kind == "bart":
        return Bart(_checked(BartConfig(**_from_hub(config, BART_KEYS) | changes)))
    bert = Bert(_checked(BertConfig(**_from_hub(config, BERT_KEYS) | changes)))
    model_class, config_class = BERT_HEADS[config["minisum"]["head"]]
    return model_class(bert, _checked(config_class(**config["minisum"]["head_config"])))


def describe_model(model: Any) -> Json:
    """The config.json from which `build_model` builds this model."""
    if isinstance(model, Bart):
        hub = _to_hub(model.config, BART_KEYS)
        return {"model_type": "bart", "architectures": ["BartForConditionalGeneration"], **hub, "minisum": {}}
    head = next(name for name, (model_class, _) in BERT_HEADS.items() if type(model) is model_class)
    architecture = "BertForPreTraining" if head == "pretraining" else "BertModel"
    ours = {"head": head, "head_config": asdict(model.config)}
    hub = _to_hub(model.bert.config, BERT_KEYS)
    return {"model_type": "bert", "architectures": [architecture], **hub, "minisum": ours}


def _to_hub(config: object, keys: dict[str, str]) -> Json:
    return {key: getattr(config, ours) for ours, theirs in keys.items() for key in theirs.split()}


def _from_hub(config: Json, keys: dict[str, str]) -> Json:
    settings: Json = {}
    for ours, theirs in keys.items():
        for key in filter(config.__contains__, theirs.split()):
            if settings.setdefault(ours, config[key]) != config[key]:
                raise UserError(
                    f"config.json has unequal {theirs.replace(' ', ' and ')}, which minisum does not support"
                )
    return settings


def _checked(config: Any) -> Any:
    for field in fields(config):
        value = getattr(config, field.name)
        limit = 1 if field.type is float else MAX_LAYERS if field.name.endswith("layers") else 2**24
        if field.type in (int, float):
            fits = type(value) in (int, field.type) and 0 <= value <= limit
        else:
            fits = isinstance(value, get_origin(field.type) or field.type)  # type: ignore[arg-type]
        if not fits:
            raise UserError(f"config.json gives {value!r} for the model's {field.name}, which cannot be right")
    if hasattr(config, "heads") and not (config.heads and config.width % config.heads == 0):
        raise UserError(f"a width of {config.width} cannot be shared among {config.heads} attention heads")
    return config
