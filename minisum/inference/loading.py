"""From a name to the predictor that suits its checkpoint. torch is imported only once a model is called for."""

from pathlib import Path

from minisum.inference.baselines import Lead, Oracle
from minisum.inference.pieces import Pieces
from minisum.inference.predictor import Predictor
from minisum.tokenizer import TOKENIZER_FILES, Tokenizer, read_tokenizer
from minisum.weights.header import read_header
from minisum.weights.hub import locate

BASELINES = {"lead": Lead, "oracle": Oracle}


def load(
    name: str | Path, device: str | None = None, precision: str | None = None, mecab_dict: str | None = None
) -> Predictor:
    """A run, a hub name, a folder in the hub's layout, or a baseline."""
    if isinstance(name, str) and name in BASELINES:
        return BASELINES[name]()
    if read_header(name).vocabulary_only:  # and a mistyped name is answered before torch's seconds of import
        return Pieces(load_tokenizer(name, mecab_dict))

    from minisum.fast.devices import pick_device, pick_precision
    from minisum.fast.inference import prepare_for_inference
    from minisum.inference.abstractive import Generator
    from minisum.inference.classifier import Classifier
    from minisum.inference.extractive import Extractor
    from minisum.inference.masks import Denoiser, MaskFiller
    from minisum.models.bert_heads import BertClassifier, BertPretraining
    from minisum.models.bertsum import BertSumExt
    from minisum.weights.checkpoint import load_checkpoint

    where = pick_device(device)
    precision = pick_precision(precision, where, training=False)
    checkpoint = load_checkpoint(name, mecab_dict)
    prepare_for_inference(checkpoint.model, where, precision)
    if checkpoint.usage.get("task") == "bart-pretrain":
        return Denoiser(checkpoint, where)
    kinds = {BertSumExt: Extractor, BertPretraining: MaskFiller, BertClassifier: Classifier}
    return kinds.get(type(checkpoint.model), Generator)(checkpoint, where)


def load_tokenizer(name: str | Path, mecab_dict: str | None = None) -> Tokenizer:
    return read_tokenizer(locate(name, TOKENIZER_FILES), mecab_dict)
