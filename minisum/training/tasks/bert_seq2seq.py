"""`bert-seq2seq` and `bertsum-abs`: a pretrained encoder and a new decoder, each with a schedule of its own."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from minisum.data.batches import Batch
from minisum.models.bert import Bert
from minisum.models.cache import RECENT, recent_tokens
from minisum.models.seq2seq import BertSeq2Seq, Seq2SeqConfig
from minisum.tokenizer import Tokenizer
from minisum.training.cache import used_pieces
from minisum.training.corpus import Corpus
from minisum.training.settings import between
from minisum.training.tasks.abstractive import AbstractiveSettings, AbstractiveTask, by_character, with_search
from minisum.training.tasks.starting import start_bert
from minisum.weights.checkpoint import Checkpoint

ENOUGH_DOCUMENTS = 8000  # for a model as narrow as MiniLM. One twice as wide gets half, to end within the hour too


@dataclass(kw_only=True)
class Seq2SeqSettings(AbstractiveSettings):
    RATES: ClassVar[tuple[float, float]] = 5e-5, 5e-4
    PAPER: ClassVar[dict[str, Any]] = {
        "init": "google-bert/bert-base-uncased",
        "frozen_share": 0.0,
        "attention_dropout": 0.1,
        "decoder_layers": 6,
        "decoder_dropout": 0.2,
        "copy": False,
        "all_pieces": True,
        "lines": 0,
        "max_summary_tokens": 140,
        "steps": 200_000,
        "batch_size": 40,
        "lr": 1.41e-5,
        "new_lr": 2e-3,
        "warmup": 20_000,
        "new_warmup": 10_000,
        "decay": "inverse-sqrt",
        "weight_decay": 0.0,
        "adam_eps": 1e-9,
        "clip": 0.0,
        "beams": 5,
        "length_penalty": 0.95,
        "min_length": 50,
        "max_length": 200,
    }

    decoder_layers: int = between(1, 48, default=3)
    decoder_dropout: float | None = between(0, 0.9, default=None)  # by default, `dropout`
    copy: bool = True
    copy_context: int | None = between(1, RECENT, default=None)  # by default 1; or all, where pieces are characters
    all_pieces: bool = False  # an output row for every piece, not only for those that the data uses
    lines: int | None = None  # of every summary; 0 for any number. By default, what the data has, if it keeps to one
    batch_size: int = between(1, default=8)  # a new decoder gains more from many updates than from exact ones
    warmup: float = 0.2  # the encoder waits until the decoder's gradients mean something
    enough_documents: int | None = None  # by default, see ENOUGH_DOCUMENTS
    max_epochs: int = between(1, default=6)


class BertSeq2SeqTask(AbstractiveTask):
    settings_class = Seq2SeqSettings

    @classmethod
    def start(cls, settings: Seq2SeqSettings, corpus: Corpus) -> Checkpoint:
        bert, start = start_bert(settings, corpus, frozen_share=0.5)
        narrowness = min(384 / bert.config.width, 1)
        settings.enough_documents = settings.enough_documents or round(ENOUGH_DOCUMENTS * narrowness)
        if isinstance(start.model, BertSeq2Seq) and start.model.config.mark_sentences == cls.mark_sentences:
            model = start.model
        else:
            model = cls.add_decoder(bert, start.tokenizer, corpus, settings)
        checkpoint = Checkpoint(model, start.tokenizer)
        lines = fixed_line_count(corpus) if settings.lines is None else settings.lines
        return with_search(checkpoint, settings, corpus, decoder_start_token_id=start.tokenizer.start_id, lines=lines)

    @classmethod
    def add_decoder(cls, bert: Bert, tokenizer: Tokenizer, corpus: Corpus, settings: Seq2SeqSettings) -> BertSeq2Seq:
        pieces = output_pieces(tokenizer, corpus, settings.all_pieces)
        settings.copy_context = settings.copy_context or (RECENT if by_character(tokenizer, corpus) else 1)
        dropout = settings.dropout if settings.decoder_dropout is None else settings.decoder_dropout
        config = Seq2SeqConfig(
            width=bert.config.width,
            layers=settings.decoder_layers,
            heads=min(Seq2SeqConfig.heads, bert.config.heads),
            ffn_width=min(Seq2SeqConfig.ffn_width, bert.config.ffn_width),
            dropout=dropout,
            ffn_dropout=dropout,
            attention_dropout=settings.attention_dropout,
            rows=len(pieces),
            copy=settings.copy,
            copy_context=settings.copy_context,
            mark_sentences=cls.mark_sentences,
        )
        model = BertSeq2Seq(bert, config)
        model.set_pieces(pieces)
        return model

    def loss(self, batch: Batch, totals: Counter[str]) -> dict[str, Tensor]:
        model, inputs, real = self.model, batch["inputs"], batch.real("labels")
        source = model.encode(batch["tokens"], batch.mask(), batch["lengths"])
        x = model.decode(inputs, source)
        log_probs = model.row_log_probs(x.flatten(0, 1)[real])  # (labels, W)
        rows = model.row_of_piece[batch.joined("labels")]
        gold, rival = log_probs.gather(1, rows[:, None]).squeeze(1), log_probs.detach()
        if model.config.copy:  # p(label) = p(write) · p(its row) + p(copying any place that holds it)
            recent = recent_tokens(inputs, None)
            writing, copied = (each.flatten(0, 1)[real] for each in model.copying(x, recent, source))
            places = source.tokens[real // inputs.shape[1]]  # (labels, S)
            holds_label = places == batch.joined("labels")[:, None]
            gold = (writing * gold.exp() * (rows > 0) + (copied * holds_label).sum(dim=1) + 1e-9).log()
            with torch.no_grad():
                rival = (rival.exp() * writing[:, None]).scatter_add_(1, model.row_of_piece[places], copied)
        smoothing = self.settings.label_smoothing  # this share of the target is spread evenly over all rows
        loss = -((1 - smoothing) * gold + smoothing * log_probs.mean(dim=1)).sum()
        return {
            "loss": loss / totals["labels"],
            "accuracy %": 100 * (rival.argmax(dim=1) == rows).sum() / totals["labels"],
        }


class BertSumAbsTask(BertSeq2SeqTask):
    mark_sentences = True


def fixed_line_count(corpus: Corpus) -> int:
    """The number of lines that nearly every summary has, as with three-line news; else 0."""
    counts = Counter(sum(1 for line in (each.summary or "").splitlines() if line.strip()) for each in corpus.first)
    lines, summaries = counts.most_common(1)[0]
    return lines if summaries >= 0.95 * counts.total() else 0


def output_pieces(tokenizer: Tokenizer, corpus: Corpus, everything: bool) -> list[int]:
    """[UNK], and then the pieces that the decoder gets rows for."""
    used = set(range(len(tokenizer))) if everything else used_pieces(corpus, tokenizer)
    return [tokenizer.unk_id, *sorted({*used, tokenizer.start_id, tokenizer.end_id} - {tokenizer.unk_id})]
