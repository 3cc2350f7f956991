"""What the two commands share: the flags that say how to read input, and how a failure reaches the user."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from minisum.messages import UserError, printable


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see --help")

    def add_input_flags(self) -> None:
        group = self.add_argument_group("reading the input")
        group.add_argument("--text-field", nargs="+", metavar="NAME", help="the text's column, or several to join")
        group.add_argument("--summary-field", nargs="+", metavar="NAME", help="the summary's column, or several")
        group.add_argument("--encoding", help="if not UTF-8: cp932, cp1252, utf-16...")
        group.add_argument("--limit", type=int, metavar="N", help="take the first N documents")
        group.add_argument("--mecab-dict", metavar="DIR", help="a MeCab dictionary other than unidic-lite")


def run(command: Callable[[], int]) -> int:
    """The exit status: the command's own, 2 for a mistake, or 130 for Ctrl-C. None of them prints a traceback."""
    try:
        status = command()
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as with `| head`; Python would complain once more as it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        return 130
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"{where}{error.strerror or error}; mend that and run again (--resume keeps what was done)")
    except MemoryError:
        return _fail("there is not enough memory; use a smaller model or input")
    except ValueError as error:
        from minisum.tokenizer import TokenizerError

        if not isinstance(error, UserError | TokenizerError):
            raise
        return _fail(str(error))


def _fail(message: str) -> int:
    print("error:", printable(message).replace("\n", " "), file=sys.stderr)
    return 2
