"""What `minisum.load` returns, whatever the checkpoint: documents go in, and a result comes out for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import islice
from types import MappingProxyType
from typing import Any, ClassVar, overload

from minisum.data.documents import Document
from minisum.data.readable import why_unreadable
from minisum.data.records import MAX_DOCUMENT_BYTES, TOO_LARGE
from minisum.messages import UserError, flag
from minisum.report.pages import Shown
from minisum.text.language import language
from minisum.text.sentences import split_sentences
from minisum.tokenizer import Tokenizer

NO_TEXT = "the input held no text"


@dataclass(frozen=True)
class Options:
    """The flags of sample.py that shape a result. None leaves the choice to the checkpoint."""

    sentences: int | None = None
    beams: int | None = None
    min_length: int | None = None
    max_length: int | None = None
    length_penalty: float | None = None
    no_repeat_ngram: int | None = None
    truncate: bool | None = None

    def given(self) -> dict[str, Any]:
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        return {name: value for name, value in values.items() if value is not None and value is not False}


@dataclass
class Result:
    text: str = ""  # a summary has a sentence a line
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    # Of an extractive summary: the document's sentences, a score from 0 to 1 for each that was read, and the choice.
    sentences: list[str] = field(default_factory=list)
    scores: list[float] | None = None
    picked: list[int] = field(default_factory=list)

    def shown(self, document: Document) -> Shown:
        """For a page."""
        sentences = self.sentences or split_sentences(document.text)
        notes = self.notes + ([self.error] if self.error else [])
        script = language(document.text)
        return Shown(document.id, sentences, self.text, self.scores, self.picked, document.summary, notes, script)


class Predictor:
    kind: ClassVar[str]  # for messages
    accepts: ClassVar[tuple[str, ...]] = ()  # the options that apply
    output: ClassVar[str] = "summary"  # the result's name in a record
    chunk = 64  # documents in hand at once: more batch better, fewer come out sooner
    tokenizer: Tokenizer | None = None
    usage: Mapping[str, Any] = MappingProxyType({})  # what a run stored with its model

    def predict(self, documents: list[Document], options: Options) -> list[Result]:
        """The results for documents that all hold readable text."""
        raise NotImplementedError

    def check(self, options: Options) -> None:
        """Refuse the options that this model would ignore, or that make no sense."""
        lowest = {"sentences": 1, "beams": 1, "min_length": 0, "max_length": 4, "no_repeat_ngram": 0}
        for name, value in options.given().items():
            if name not in self.accepts:
                cure = f"it takes {', '.join(map(flag, self.accepts))}" if self.accepts else "leave it out"
                raise UserError(f"{flag(name)} does not apply to {self.kind}; {cure}")
            if name in lowest and not (isinstance(value, int) and value >= lowest[name]):
                raise UserError(f"{flag(name)} must be a whole number, {lowest[name]} or more")

    def stream(self, documents: Iterable[Document], options: Options) -> Iterator[tuple[Document, Result]]:
        """Each document with its result, in order. One that cannot be handled costs no other."""
        self.check(options)
        remaining = iter(documents)
        while chunk := list(islice(remaining, self.chunk)):
            refusals = [self.screen(document) for document in chunk]
            accepted = [document for document, refusal in zip(chunk, refusals) if refusal is None]
            results = iter(self.predict(accepted, options) if accepted else ())
            yield from ((document, refusal or next(results)) for document, refusal in zip(chunk, refusals))

    def screen(self, document: Document) -> Result | None:
        """The result of a document that the model should not see."""
        if document.error:
            return Result(error=document.error)
        if len(document.text) > MAX_DOCUMENT_BYTES:
            return Result(error=TOO_LARGE)
        if not any(char.isprintable() and not char.isspace() for char in document.text):
            return Result(notes=[NO_TEXT])
        reason = self.tokenizer and why_unreadable(self.tokenizer, document.text, self.usage.get("language"))
        return Result(error=reason) if reason else None

    @overload
    def __call__(self, text: str, **options: Any) -> str: ...
    @overload
    def __call__(self, text: list[str], **options: Any) -> list[str]: ...
    def __call__(self, text: str | Sequence[str], **options: Any) -> str | list[str]:
        """What sample.py would print for a text, or for each of a list. The options are its flags."""
        texts = [text] if isinstance(text, str) else list(text)
        if not all(isinstance(each, str) for each in texts):
            raise UserError("expected a str, or a list of them")
        documents = [Document(str(index), each) for index, each in enumerate(texts)]
        for document in documents:  # before any work is done, and so lost
            if (refusal := self.screen(document)) and refusal.error:
                raise UserError(refusal.error if isinstance(text, str) else f"text {document.id}: {refusal.error}")
        results = [result.text for _, result in self.stream(documents, Options(**options))]
        return results[0] if isinstance(text, str) else results

    def summarize(self, text: Any, **options: Any) -> Any:
        """A summary, a sentence a line; or a list of them for a list of texts."""
        if self.output != "summary":
            raise UserError(f"{self.kind} does not summarize; train on it with --init, or call it as model(text)")
        return self(text, **options)
