"""Results written as they come, as plain text or as JSON Lines, which can be continued."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from minisum.data.documents import Document
from minisum.messages import UserError, notice, printable


@contextmanager
def writing(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        raise
    except OSError as error:
        where = path or "standard output"
        raise UserError(f"cannot write {where} ({error.strerror}): check the path and the free space") from None


class Output:
    """Plain text: the results alone, with a blank line between them. The other formats build on it."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.records = 0  # in the output so far

    def write(
        self,
        document: Document,
        summary: str,
        notes: Sequence[str] = (),
        error: str | None = None,
        field: str = "summary",
    ) -> None:
        with writing(self.path):
            self._write(document, summary, notes, error, field)
        self.records += 1

    def pending(self, documents: Iterable[Document]) -> Iterator[Document]:
        """The documents that the file lacks. It is changed only once it has proved to be made from this input."""
        documents = iter(documents)
        if self.path and self.path.is_file() and self.path.stat().st_size:
            with self.path.open("r+b") as file:
                for document in documents:
                    end = file.tell()
                    if not self._holds(file, document):
                        file.truncate(end)  # drops a record that was cut short
                        documents = chain([document], documents)
                        break
                    self.records += 1
                else:
                    if file.read(1):
                        raise self._foreign()
            notice(f"Continuing {self.path} after record {self.records:,}.")
        return documents

    def _holds(self, file: BinaryIO, document: Document) -> bool:
        """Read the file's next record, which must be this document's. False if the file ends before it does."""
        raise self._foreign()

    def _foreign(self) -> UserError:
        return UserError(
            f"{self.path} was not made from this input (record {self.records + 1:,} differs): "
            "resume with the input and flags that made it, or name another file"
        )

    def _write(self, document: Document, summary: str, notes: Sequence[str], error: str | None, field: str) -> None:
        self._append("\n" * bool(self.records) + printable(summary.replace("\r\n", "\n")) + "\n")

    def _append(self, text: str) -> None:
        if self.path:
            with self.path.open("ab") as file:
                file.write(text.encode())
        else:
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode())  # UTF-8 whatever the locale, so that it can be read back
            sys.stdout.buffer.flush()


class JsonLines(Output):
    def _write(self, document: Document, summary: str, notes: Sequence[str], error: str | None, field: str) -> None:
        extras = {"text_b": document.text_b, "notes": list(notes), "error": error}
        record = {"id": document.id, "text": document.text, field: summary}
        self._append(_json_line(record | {key: value for key, value in extras.items() if value}))

    def _holds(self, file: BinaryIO, document: Document) -> bool:
        line = file.readline()
        start = _json_line({"id": document.id, "text": document.text}).removesuffix("}\n").encode() + b","
        if not (line.startswith(start) or start.startswith(line)):
            raise self._foreign()
        return line.endswith(b"\n")


def _json_line(record: dict[str, Any]) -> str:
    """`printable` spells a character as JSON does, so the text round-trips. Some readers end a line at U+2028."""
    line = printable(json.dumps(record, ensure_ascii=False))
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029") + "\n"
