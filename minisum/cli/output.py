"""Where results go: which format a file gets, and what may never be written over."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from minisum.cli.spreadsheet import Spreadsheet
from minisum.cli.writers import JsonLines, Output, writing
from minisum.data.documents import SAMPLES
from minisum.messages import UserError

WRITERS = {"text": Output, "jsonl": JsonLines, "csv": Spreadsheet}
FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "csv", ".txt": "text", ".md": "text"}


def refuse_overwrite(path: Path, inputs: Sequence[str | Path], resume: bool = False) -> None:
    """Refuse to write over an input, into a folder that is being read, or, unless resuming, over an earlier result."""
    target = Path(os.path.realpath(path))
    for name in inputs:
        source = SAMPLES.get(str(name)) or os.path.expanduser(name)
        with suppress(OSError):  # one of the two does not exist
            if os.path.samefile(target, source):
                raise UserError(f"{path} is an input: write to another file")
        if name != "-" and Path(os.path.realpath(source)) in target.parents:
            raise UserError(f"{path} is inside the input folder {name}, and would be read as input: write elsewhere")
    if os.path.isdir(path):
        raise UserError(f"{path} is a folder: name a file")
    if os.path.isfile(path) and not resume:
        cure = ", or continue it with --resume" if FORMATS.get(path.suffix.lower()) in ("jsonl", "csv") else ""
        raise UserError(f"{path} exists already: delete it or name another file{cure}")


@contextmanager
def open_output(path: Path | None, format: str | None, inputs: Sequence[str], resume: bool) -> Iterator[Output]:
    """The writer for a file, or for standard output where there is no path."""
    if path is None:
        if resume or format == "csv":
            raise UserError(f"{'--resume' if resume else 'CSV output'} needs a file: name one with --out")
        yield WRITERS[format or "text"](None)
        return
    refuse_overwrite(path, inputs, resume)
    format = format or FORMATS.get(path.suffix.lower())
    if format is None:
        raise UserError(f"cannot tell what to write in {path}: end its name in .jsonl, .csv, .tsv or .txt")
    if resume and format == "text":
        raise UserError("plain text has no records to --resume from: write to a .jsonl or .csv file")
    if format == "csv" and os.path.exists(path) and not os.path.isfile(path):
        raise UserError(f"CSV output needs a file, which {path} is not: name one with --out")
    with writing(path):  # now, rather than after the model has run
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
    try:
        yield WRITERS[format](path)
    except BaseException:
        if path.is_file() and not path.stat().st_size:
            path.unlink()
        raise
