"""Summarizing with an encoder-decoder: BART, BertSumAbs or BERT-to-Transformer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import torch

from minisum.data.batches import Row, batches
from minisum.data.documents import Document
from minisum.data.summaries import decode_summary, sentence_lines, source_parts, source_row
from minisum.data.windows import encode
from minisum.inference.condense import condense
from minisum.inference.guards import tidy_source, without_altered_addresses
from minisum.inference.neural import NeuralPredictor, truncation_note
from minisum.inference.predictor import Options, Result
from minisum.inference.replay import BATCH_SIZES, ReplayedSearch
from minisum.inference.search import SearchSettings, search
from minisum.messages import UserError, progress
from minisum.text.sentences import one_line, split_sentences
from minisum.weights.checkpoint import Checkpoint

TOO_SHORT = "too short to shorten: returned as it is"
SHORT_TOKENS = 32
MAX_BEAMS = 64
CPU_BATCH_BEAMS = 32  # by then a CPU waits for arithmetic and not for the weights, and more would only cost memory
OPTION_KEYS = {"beams": "num_beams", "no_repeat_ngram": "no_repeat_ngram_size"}  # the others have one name


class Generator(NeuralPredictor):
    kind = "an abstractive model"
    accepts: ClassVar[tuple[str, ...]] = (
        "beams",
        "min_length",
        "max_length",
        "length_penalty",
        "no_repeat_ngram",
        "truncate",
    )

    def __init__(self, checkpoint: Checkpoint, device: torch.device, replay: bool | None = None) -> None:
        super().__init__(checkpoint, device)
        self.mark_sentences: bool = getattr(self.model.config, "mark_sentences", False)
        self.longest: int = getattr(self.model.config, "positions", 1024)  # of a summary
        given = dict(checkpoint.generation)
        for bound in ("min", "max"):
            if f"{bound}_new_tokens" in given:
                given[f"{bound}_length"] = given.pop(f"{bound}_new_tokens") + 1
        end = self.tokenizer.end_id
        usual = SearchSettings(decoder_start_token_id=end, eos_token_id=end, max_length=min(128, self.longest))
        self.defaults = replace(usual, **given)
        replay = device.type == "cuda" if replay is None else replay
        self.replayed = ReplayedSearch(self.model, self.max_tokens) if replay else None
        self.chunk = 32 if device.type == "cpu" else 256

    def settings(self, options: Options) -> SearchSettings:
        given = {OPTION_KEYS.get(name, name): value for name, value in options.given().items() if name != "truncate"}
        return replace(self.defaults, **given)

    def check(self, options: Options) -> None:
        super().check(options)
        settings = self.settings(options)
        if options.length_penalty is not None and settings.num_beams == 1:
            raise UserError("--length-penalty ranks finished beams, so it needs --beams 2 or more")
        if not -10 <= settings.length_penalty <= 10:
            raise UserError("--length-penalty must be from -10 to 10; larger favours longer summaries")
        if settings.num_beams > MAX_BEAMS:
            raise UserError(f"--beams must be at most {MAX_BEAMS}")
        if settings.max_length > self.longest:
            raise UserError(f"--max-length must be at most {self.longest} for this model")
        if (options.min_length or 0) > settings.max_length:
            raise UserError(f"--min-length is over the maximum of {settings.max_length}; raise --max-length")

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        settings = self.settings(options)
        texts = [tidy_source(document.text) for document in documents]
        sources = [self.encode_parts(source_parts(text, self.mark_sentences)) for text in texts]
        sizes = [sum(len(ids) + 2 for ids in parts) for parts in sources]
        if not options.truncate:
            long = [index for index, size in enumerate(sizes) if size > self.max_tokens]
            for index, sentences in zip(long, self.condense([texts[index] for index in long])):
                sources[index] = self.encode_sentences(sentences)

        # A model trained to write long summaries pads a short text with inventions, even with no minimum length.
        may_return = [options.min_length is None and size <= settings.max_length for size in sizes]
        short = min(SHORT_TOKENS, self.defaults.min_length)
        rows = {
            index: source_row(self.tokenizer, parts, self.max_tokens)
            for index, parts in enumerate(sources)
            if not (may_return[index] and sizes[index] < short)
        }
        outputs = dict(zip(rows, self.generate(list(rows.values()), settings, options.min_length is None)))

        results = []
        for index, text in enumerate(texts):
            if index not in outputs or (may_return[index] and len(outputs[index]) > sizes[index]):
                results.append(Result("\n".join(sentence_lines(text)), [TOO_SHORT]))
                continue
            written = decode_summary(self.tokenizer, outputs[index], text)
            result = Result(without_altered_addresses(written, documents[index].text))
            if result.text != written:
                result.notes.append("left out a sentence in which the model had altered an address")
            if (total := sum(len(ids) + 2 for ids in sources[index])) > self.max_tokens:
                result.notes += truncation_note(len(rows[index]["tokens"]), total)
            if len(outputs[index]) == settings.max_length:
                result.notes.append(f"stopped at the limit of {settings.max_length} tokens; --max-length raises it")
            if not result.text:
                result.error = "the model wrote nothing usable; try --min-length, or train it for longer"
            results.append(result)
        return results

    def encode_parts(self, parts: Sequence[str]) -> list[list[int]]:
        return [encode(self.tokenizer, part) for part in parts]

    def encode_sentences(self, sentences: list[str]) -> list[list[int]]:
        return self.encode_parts(sentences if self.mark_sentences else [" ".join(sentences)])

    def condense(self, texts: list[str]) -> list[list[str]]:
        """The user's options shape the final summary alone, so windows are summarized with the checkpoint's own."""
        length = max(min(self.defaults.max_length, self.max_tokens // 4), 4)
        settings = replace(self.defaults, max_length=length, min_length=min(self.defaults.min_length, length // 2))
        markers = 2 * self.mark_sentences

        def summarize(windows: list[list[str]]) -> list[list[str]]:
            rows = [source_row(self.tokenizer, self.encode_sentences(each), self.max_tokens) for each in windows]
            outputs = self.generate(rows, settings, shrink_minimum=True)
            return [
                decode_summary(self.tokenizer, ids, " ".join(each)).splitlines() for ids, each in zip(outputs, windows)
            ]

        documents = [[one_line(sentence) for sentence in split_sentences(text)] for text in texts]
        limit = (
            self.max_tokens - 4
        )  # the markers, and the first word, which may split otherwise with no space before it
        return condense(
            documents, lambda each: len(encode(self.tokenizer, " " + each)) + markers, summarize, limit, length
        )

    @torch.inference_mode()
    def generate(self, rows: list[Row], settings: SearchSettings, shrink_minimum: bool) -> list[list[int]]:
        """Each row's tokens. With `shrink_minimum`, the minimum length is at most a quarter of the source's."""
        most = BATCH_SIZES[-1] if self.replayed else max(CPU_BATCH_BEAMS // settings.num_beams, 1)
        order = sorted(range(len(rows)), key=lambda index: -len(rows[index]["tokens"]))
        size = math.ceil(len(rows) / math.ceil(len(rows) / most)) if rows else 1
        outputs: dict[int, list[int]] = {}
        with progress(total=len(rows), unit="window", delay=3) as bar:
            for start in range(0, len(rows), size):
                group = [rows[index] for index in order[start : start + size]]
                minimums = [
                    min(settings.min_length, len(row["tokens"]) // 4) if shrink_minimum else settings.min_length
                    for row in group
                ]
                outputs.update(zip(order[start:], self.search_batch(group, settings, minimums)))
                bar.update(len(group))
        return [outputs[index] for index in range(len(rows))]

    def search_batch(self, rows: list[Row], settings: SearchSettings, minimums: list[int]) -> list[list[int]]:
        """The encoder takes the rows a few at a time, with little padding; the decoder takes them all at once."""
        source = None
        for indices, batch in batches(rows, self.batch_tokens, self.device):
            part = self.model.encode(batch["tokens"], batch.mask(), batch["lengths"])
            if self.replayed:
                source = self.replayed.room(part, len(rows), settings)
            elif source is None:
                source = part if len(indices) == 1 == len(rows) else part.blank(len(rows), part.tokens.shape[1])
            if source is not part:
                source.fill(indices, part)
        assert source is not None
        return (
            self.replayed(source, settings, minimums)
            if self.replayed
            else search(self.model, source, settings, minimums)
        )
