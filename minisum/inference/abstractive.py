"""Summarizing with an encoder-decoder: BART, BertSumAbs or BERT-to-Transformer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch

from minisum.data.documents import Document
from minisum.data.ids import encode
from minisum.data.summaries import decode_summary, sentence_lines, source_parts, source_row
from minisum.inference.batched import BatchedSearch
from minisum.inference.condense import condense
from minisum.inference.guards import tidy_source, without_altered_addresses
from minisum.inference.neural import NeuralPredictor, truncation_note
from minisum.inference.predictor import Options, Result
from minisum.inference.search import SearchSettings
from minisum.messages import UserError
from minisum.text.sentences import one_line, split_sentences
from minisum.weights.checkpoint import Checkpoint

TOO_SHORT = "too short to shorten: returned as it is"
SHORT_TOKENS = 32
MAX_BEAMS = 64
OPTION_KEYS = {"beams": "num_beams", "no_repeat_ngram": "no_repeat_ngram_size"}  # the others have one name


@dataclass
class Reading:
    """A document on its way to a summary."""

    document: Document
    text: str  # tidied
    size: int  # of the whole text, in tokens
    parts: list[list[int]]  # what the encoder gets: the text's ids, or those of its condensed form
    result: Result | None = None


def marked_size(parts: list[list[int]]) -> int:
    return sum(len(ids) + 2 for ids in parts)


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
        self.generate = BatchedSearch(self.model, device, self.max_tokens, self.batch_tokens, replay)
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
        settings, own_minimum = self.settings(options), options.min_length is None
        readings = self.read(documents, bool(options.truncate))
        # A model trained to write long summaries pads a short text with inventions, even with no minimum length.
        shortest = min(SHORT_TOKENS, self.defaults.min_length, settings.max_length + 1) if own_minimum else 0
        worth_it = [reading for reading in readings if reading.size >= shortest]
        rows = [source_row(self.tokenizer, reading.parts, self.max_tokens) for reading in worth_it]
        for reading, row, output in zip(worth_it, rows, self.generate(rows, settings, own_minimum)):
            if len(output) <= reading.size or not own_minimum:
                reading.result = self.spell_out(output, reading, settings)
                if marked_size(reading.parts) > self.max_tokens:
                    reading.result.notes[:0] = truncation_note(len(row["tokens"]), marked_size(reading.parts))
        return [each.result or Result("\n".join(sentence_lines(each.text)), [TOO_SHORT]) for each in readings]

    def read(self, documents: list[Document], truncate: bool) -> list[Reading]:
        readings = []
        for document in documents:
            text = tidy_source(document.text)
            parts = self.encode_parts(source_parts(text, self.mark_sentences))
            readings.append(Reading(document, text, marked_size(parts), parts))
        long = [reading for reading in readings if reading.size > self.max_tokens and not truncate]
        for reading, sentences in zip(long, self.condense([reading.text for reading in long])):
            reading.parts = self.encode_sentences(sentences)
        return readings

    def spell_out(self, output: list[int], reading: Reading, settings: SearchSettings) -> Result:
        written = decode_summary(self.tokenizer, output, reading.text, keep_lines=settings.lines > 1)
        result = Result(without_altered_addresses(written, reading.document.text))
        if result.text != written:
            result.notes.append("left out a sentence in which the model had altered an address")
        if len(output) == settings.max_length:
            result.notes.append(f"stopped at the limit of {settings.max_length} tokens; --max-length raises it")
        if not result.text:
            result.error = "the model wrote nothing usable; try --min-length, or train it for longer"
        return result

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
        limit = self.max_tokens - 4  # for the markers; and the first word may split otherwise with no space before it
        return condense(
            documents, lambda each: len(encode(self.tokenizer, " " + each)) + markers, summarize, limit, length
        )
