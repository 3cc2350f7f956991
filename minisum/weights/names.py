"""Our names for tensors beside the hub's. One table serves loading and saving, so what we save opens in transformers.

`{}` stands for a layer's number. Several hub names mean that our one matrix is theirs stacked: Q, K and V are one
product here. A tensor of ours that is in no table (a new head, say) keeps its name.
"""

import re
from dataclasses import dataclass

import torch
from torch import Tensor

from minisum.messages import UserError


@dataclass(frozen=True)
class NameTable:
    modules: dict[str, str]  # ours -> the hub's, separated by spaces
    spellings: dict[str, str]  # patterns of other published spellings -> the hub's usual one
    unused: str  # a pattern of the tensors that a file may hold and a model not need

    def hub_names(self, ours: str) -> list[str]:
        module, _, kind = ours.rpartition(".")
        layer = re.findall(r"\d+", module)
        if ours in self.modules:
            return [self.modules[ours]]
        theirs = self.modules.get(re.sub(r"\d+", "{}", module))
        return [f"{name.format(*layer)}.{kind}" for name in theirs.split()] if theirs else [ours]

    def respell(self, name: str) -> str:
        for pattern, usual in self.spellings.items():
            name = re.sub(pattern, usual, name)
        return name

    def to_hub(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for ours, tensor in state.items():
            names = self.hub_names(ours)
            tensors.update(zip(names, tensor.chunk(len(names))))
        return tensors

    def from_hub(self, tensors: dict[str, Tensor], expected: dict[str, Tensor]) -> dict[str, Tensor]:
        """A state dict like `expected`. Empties `tensors`. Whatever is missing, left over or misshapen is an error."""
        found = {self.respell(name): tensors.pop(name) for name in list(tensors)}
        state = {}
        for ours, like in expected.items():
            names = self.hub_names(ours)
            shape = (len(like) // len(names), *like.shape[1:])
            for name in names:
                if name not in found:
                    raise UserError(f"the weights lack {name}, which config.json calls for")
                if found[name].shape != shape:
                    raise UserError(f"{name} has shape {tuple(found[name].shape)}, but config.json implies {shape}")
            parts = [found.pop(name).to(like.dtype) for name in names]
            state[ours] = torch.cat(parts) if len(parts) > 1 else parts[0]
        if left_over := [name for name in found if not re.search(self.unused, name)]:
            raise UserError(f"the weights hold {left_over[0]!r}, which has no place in the model of config.json")
        return state


def _within(ours: str, theirs: str, modules: dict[str, str]) -> dict[str, str]:
    return {ours + key: " ".join(theirs + name for name in names.split()) for key, names in modules.items()}


_BERT_BLOCK = {
    "attention.query_key_value": "attention.self.query attention.self.key attention.self.value",
    "attention.out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "ffn_in": "intermediate.dense",
    "ffn_out": "output.dense",
    "ffn_norm": "output.LayerNorm",
}

BERT_NAMES = NameTable(
    modules={
        "bert.token_embedding": "bert.embeddings.word_embeddings",
        "bert.position_embedding": "bert.embeddings.position_embeddings",
        "bert.segment_embedding": "bert.embeddings.token_type_embeddings",
        "bert.embedding_norm": "bert.embeddings.LayerNorm",
        **_within("bert.blocks.{}.", "bert.encoder.layer.{}.", _BERT_BLOCK),
        "pooler": "bert.pooler.dense",
        "word_transform": "cls.predictions.transform.dense",
        "word_norm": "cls.predictions.transform.LayerNorm",
        "word_bias": "cls.predictions.bias",
        "next_sentence": "cls.seq_relationship",
    },
    spellings={
        r"^(embeddings|encoder|pooler)\.": r"bert.\1.",
        r"LayerNorm\.gamma$": "LayerNorm.weight",
        r"LayerNorm\.beta$": "LayerNorm.bias",
    },
    # Heads for other tasks, and position_ids, which only counts 0, 1, 2...
    unused=r"^(cls|classifier|qa_outputs|bert\.pooler)\.|\.position_ids$",
)

_BART_BLOCK = {
    "attention.query_key_value": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
    "attention.out": "self_attn.out_proj",
    "attention_norm": "self_attn_layer_norm",
    "cross_attention.query": "encoder_attn.q_proj",
    "cross_attention.key_value": "encoder_attn.k_proj encoder_attn.v_proj",
    "cross_attention.out": "encoder_attn.out_proj",
    "cross_attention_norm": "encoder_attn_layer_norm",
    "ffn_in": "fc1",
    "ffn_out": "fc2",
    "ffn_norm": "final_layer_norm",
}

BART_NAMES = NameTable(
    modules={
        "token_embedding": "model.shared",
        "source_embedding.position": "model.encoder.embed_positions",
        "source_embedding.norm": "model.encoder.layernorm_embedding",
        "target_embedding.position": "model.decoder.embed_positions",
        "target_embedding.norm": "model.decoder.layernorm_embedding",
        **_within("encoder.{}.", "model.encoder.layers.{}.", _BART_BLOCK),
        **_within("decoder.{}.", "model.decoder.layers.{}.", _BART_BLOCK),
        "logits_bias": "final_logits_bias",
    },
    spellings={
        r"^(shared|encoder|decoder)\.": r"model.\1.",
        r"^(model\.(en|de)coder\.embed_tokens|lm_head)\.": "model.shared.",  # one matrix under four names
    },
    unused=r"^classification_head\.|coder\.version$",  # another task's head, and fairseq's bookkeeping
)
