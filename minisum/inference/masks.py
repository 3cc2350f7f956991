"""What a pretrained model does before it learns to summarize: BERT guesses masked words, and BART repairs a text."""

import unicodedata
from dataclasses import replace

from minisum.data.batches import Batch
from minisum.data.documents import Document
from minisum.data.rows import pair_row
from minisum.data.summaries import decode_summary, source_row
from minisum.inference.abstractive import Generator
from minisum.inference.neural import NeuralPredictor
from minisum.inference.predictor import Options, Result
from minisum.tokenizer import Tokenizer

LIKELIEST = 5
NOT_A_SUMMARIZER = "this BART repairs text with <mask> in it; to summarize, train it with --task bart --init"


def encode_masked(tokenizer: Tokenizer, text: str | None) -> list[int]:
    return tokenizer.encode_masked(unicodedata.normalize("NFC", (text or "").strip()))


def too_long(tokens: int, limit: int) -> Result:
    return Result(error=f"the text has {tokens:,} tokens and this model reads {limit:,}; split it")


class MaskFiller(NeuralPredictor):
    kind, output = "a pretrained BERT", "prediction"

    def screen(self, document: Document) -> Result | None:
        if refusal := super().screen(document):
            return refusal
        first, second = (encode_masked(self.tokenizer, text) for text in (document.text, document.text_b))
        heads, has_mask = self.model.config, self.tokenizer.mask_id in first + second
        if not (has_mask and heads.masked_words) and not (second and heads.next_sentence):
            uses = ["put [MASK] in the text"] * heads.masked_words + ["give a pair with --text-b"] * heads.next_sentence
            cure = ", or ".join([*uses, "train a summarizer from it with --init"])
            return Result(error=f"this checkpoint is an encoder and does not summarize; {cure}")
        tokens = len(first) + len(second) + 2 + bool(second)
        return too_long(tokens, self.max_tokens) if tokens > self.max_tokens else None

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        pairs = [[encode_masked(self.tokenizer, text) for text in (each.text, each.text_b)] for each in documents]
        rows = [pair_row(self.tokenizer, first, second, self.max_tokens) for first, second in pairs]
        return self.map_rows(self.describe, rows)

    def describe(self, batch: Batch) -> list[Result]:
        hidden = self.model.bert(batch["tokens"], batch["segments"], batch.mask())
        results = []
        for row, states in zip(batch.rows, hidden):
            lines: list[str] = []
            masked = [place for place, id in enumerate(row["tokens"]) if id == self.tokenizer.mask_id]
            if self.model.config.masked_words:
                chances = self.model.word_logits(states[masked]).float().softmax(dim=-1)[:, : len(self.tokenizer)]
                for values, ids in zip(*(each.tolist() for each in chances.topk(LIKELIEST))):
                    words = (f"{self.tokenizer.pieces[id]} {value:.1%}" for value, id in zip(values, ids))
                    lines.append(f"[MASK] {len(lines) + 1}: {', '.join(words)}")
            if self.model.config.next_sentence and row["segments"][-1]:
                follows = float(self.model.pair_logits(states[None]).float().softmax(dim=-1)[0, 0])
                lines.append(f"The second text follows the first: {'yes' if follows > 0.5 else 'no'} ({follows:.1%})")
            results.append(Result("\n".join(lines)))
        return results


class Denoiser(Generator):
    kind, output = "a denoising BART", "repaired"
    accepts = ("beams", "min_length", "max_length", "length_penalty", "no_repeat_ngram")

    def screen(self, document: Document) -> Result | None:
        if refusal := super().screen(document):
            return refusal
        tokens = len(encode_masked(self.tokenizer, document.text)) + 2
        return too_long(tokens, self.max_tokens) if tokens > self.max_tokens else None

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        encoded = [encode_masked(self.tokenizer, document.text) for document in documents]
        limits = [options.max_length or min(64 * (len(ids) // 32 + 1), self.longest) for ids in encoded]
        outputs: dict[int, list[int]] = {}
        for limit in set(limits):  # a text comes back about as long as it was, so those of one length share a search
            group = [index for index, own in enumerate(limits) if own == limit]
            rows = [source_row(self.tokenizer, [encoded[index]], self.max_tokens) for index in group]
            ngram = options.no_repeat_ngram or 0  # a text may well repeat itself
            settings = replace(self.settings(options), max_length=limit, no_repeat_ngram_size=ngram)
            outputs.update(zip(group, self.generate(rows, settings, shrink_minimum=False)))
        results = []
        for index, document in enumerate(documents):
            notes = [] if self.tokenizer.mask_id in encoded[index] else [NOT_A_SUMMARIZER]
            results.append(Result(decode_summary(self.tokenizer, outputs[index], document.text), notes))
        return results
