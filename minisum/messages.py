"""What minisum says to its user: one-line errors, notices, and text that is safe to show in a terminal."""

import math
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# Control characters but tab and newline, the overrides that reverse a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class UserError(ValueError):
    """A mistake that the user can mend. Its message is one line, and names the cause and the cure."""


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, as in `\\u001b`."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def notice(message: str) -> None:
    """Tell the user something on stderr, above any progress bar."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(printable(message), file=sys.stderr)
    else:
        print(printable(message), file=sys.stderr, flush=True)


class _Log:
    """Stands in for a terminal, and makes each drawing of a bar a line of its own."""

    def write(self, text: str) -> None:
        if line := text.replace("\x1b[A", "").strip():
            notice(line)


def progress(iterable: Iterable[Any] | None = None, **settings: Any) -> Any:
    """A progress bar on stderr that leaves no trace; or, where stderr is a file, a line every minute."""
    from tqdm import tqdm

    if not sys.stderr.isatty():
        settings = {"miniters": 1} | settings | {"file": _Log(), "mininterval": 60, "delay": 60}
    # With a finite maxinterval, tqdm would drop a caller's miniters during any long wait.
    return tqdm(iterable, leave=False, dynamic_ncols=sys.stderr.isatty(), maxinterval=math.inf, **settings)


def flag(name: str) -> str:
    """A keyword of the Python interface as the commands spell it."""
    return "--" + name.replace("_", "-")


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def sample_command() -> str:
    """How this user runs sample.py: from a clone, or installed."""
    return "python sample.py" if Path(sys.argv[0]).name == "train.py" else "minisum-sample"
