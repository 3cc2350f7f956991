"""What minisum says to its user: one-line errors, notices, and text that is safe to show in a terminal."""

import re
import sys

# Control characters but tab and newline, the overrides that reverse a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class UserError(ValueError):
    """A mistake that the user can mend. Its message is one line, and names the cause and the cure."""


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, as in `\\u001b`."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def notice(message: str) -> None:
    """Tell the user something on stderr, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(message), file=sys.stderr)
