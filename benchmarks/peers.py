"""Each of our models as it would be built from transformers, as a module from a batch to its mean loss."""

import copy

import torch
import torch.nn.functional as F
import transformers
from torch import nn

from minisum.fast.training import ByteDropout
from minisum.training.tasks.bertsum_ext import sentence_metrics


def attention_mask(batch, field="tokens"):
    mask = batch.mask(field)
    return torch.ones_like(batch[field], dtype=torch.bool) if mask is None else mask


def padded_labels(batch):
    return batch["labels"].where(attention_mask(batch, "labels"), -100)


def bert_settings(attention_dropout, attention):
    return {"attention_probs_dropout_prob": attention_dropout, "attn_implementation": attention}


class TheirBert(nn.Module):
    """transformers' BertModel behind the signature of our Bert."""

    def __init__(self, folder, **settings):
        super().__init__()
        self.model = transformers.BertModel.from_pretrained(folder, add_pooling_layer=False, **settings)
        self.config = self.model.config

    def forward(self, tokens, segments, mask):
        return self.model(tokens, mask, segments).last_hidden_state.float()


class OnnxBert(nn.Module):
    """Their encoder exported to ONNX Runtime, with its BERT optimizer applied, and in int8 its dynamic quantization."""

    def __init__(self, folder, scratch, precision):
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.transformers.optimizer import optimize_model

        super().__init__()
        bert, path = TheirBert(folder, attn_implementation="eager").eval(), f"{scratch}/{precision}.onnx"
        self.names, ones = ["tokens", "segments", "mask"], torch.ones(2, 8, dtype=torch.long)
        axes = {name: {0: "B", 1: "S"} for name in self.names}
        torch.onnx.export(
            bert, (ones, ones * 0, ones.tril(4)), path, input_names=self.names, dynamic_axes=axes, dynamo=False
        )
        optimize_model(path, "bert", bert.config.num_attention_heads, bert.config.hidden_size).save_model_to_file(path)
        if precision == "int8":
            quantize_dynamic(path, path, per_channel=True, reduce_range=True, extra_options={"DefaultTensorType": 1})
        self.path, self.sessions = path, {}

    def session(self):
        """With as many threads as torch has in the caller, which is fewer where batches run side by side."""
        import onnxruntime

        if (threads := torch.get_num_threads()) not in self.sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads would slow torch's
            self.sessions[threads] = onnxruntime.InferenceSession(self.path, options)
        return self.sessions[threads]

    def forward(self, tokens, segments, mask):
        inputs = tokens, segments, torch.ones_like(tokens) if mask is None else mask.long()
        return torch.from_numpy(self.session().run(None, {name: x.numpy() for name, x in zip(self.names, inputs)})[0])


def with_their_bert(bertsum, folder, **settings):
    """Our inter-sentence layers, with torch's own dropout, on their encoder."""
    model = copy.deepcopy(bertsum)
    for module in model.modules():
        if isinstance(module, ByteDropout):
            module.__class__ = nn.Dropout
    model.bert = TheirBert(folder, **settings)
    return model


class BertSumExt(nn.Module):
    def __init__(self, ours, folder, attention_dropout, attention="sdpa"):
        super().__init__()
        self.model = with_their_bert(ours, folder, **bert_settings(attention_dropout, attention))

    def forward(self, batch):
        logits = self.model(batch["tokens"], batch["lengths"], batch["cues"], batch["first"], batch.mask())
        labels, real = batch.joined("labels"), batch.real("labels")
        return sentence_metrics(logits.flatten(0, 1)[real], labels, batch.joined("overlap"), len(labels))["loss"]


class BertPretraining(nn.Module):
    def __init__(self, ours, folder, attention_dropout, attention="sdpa"):
        super().__init__()
        kind = transformers.BertForPreTraining
        self.model = kind.from_pretrained(folder, **bert_settings(attention_dropout, attention))

    def forward(self, batch):
        labels = torch.full(batch["tokens"].shape, -100)
        for index, row in enumerate(batch.rows):
            labels[index, row["places"]] = torch.tensor(row["labels"])
        targets = {"labels": labels.to(batch.device), "next_sentence_label": batch.joined("pair_label")}
        return self.model(batch["tokens"], batch.mask(), batch["segments"], **targets).loss


class Bart(nn.Module):
    def __init__(self, ours, folder, attention_dropout, attention="sdpa"):
        super().__init__()
        kind = transformers.BartForConditionalGeneration
        self.model = kind.from_pretrained(folder, attention_dropout=attention_dropout, attn_implementation=attention)

    def forward(self, batch):
        inputs = {"input_ids": batch["tokens"], "attention_mask": batch.mask(), "decoder_input_ids": batch["inputs"]}
        logits = self.model(**inputs, use_cache=False).logits
        return F.cross_entropy(logits.flatten(0, 1).float(), padded_labels(batch).flatten(), label_smoothing=0.1)


class BertSeq2Seq(Bart):
    """EncoderDecoderModel with a decoder of our size. It has a row for every piece, and does not copy."""

    def __init__(self, ours, folder, attention_dropout, attention="sdpa"):
        nn.Module.__init__(self)
        settings = bert_settings(attention_dropout, attention)
        encoder = transformers.BertModel.from_pretrained(folder, add_pooling_layer=False, **settings)
        config = transformers.BertConfig(
            vocab_size=encoder.config.vocab_size,
            hidden_size=ours.config.width,
            num_hidden_layers=ours.config.layers,
            num_attention_heads=ours.config.heads,
            intermediate_size=ours.config.ffn_width,
            is_decoder=True,
            add_cross_attention=True,
            **settings,
        )
        self.model = transformers.EncoderDecoderModel(encoder=encoder, decoder=transformers.BertLMHeadModel(config))
