"""From a model's name to a folder that holds its files.

The Hugging Face cache is read and never written, since it has locks and shared blobs of its own. What it holds is
linked into minisum's cache, and the rest is downloaded beside the links. A file that the model lacks leaves a marker
there, so a second call makes no request.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from minisum.messages import UserError, notice

CONFIG = "config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in order of preference
_HUB_NAME = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)
_FILE_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".json", ".txt")


class Unreachable(UserError):
    """The hub gave no answer, so whether it has the file is unknown."""


def locate(name: str | Path, files: Iterable[str] = (), weights: bool = False) -> Path:
    """A folder with the model's config.json, whichever of `files` it has and, if asked, one file of WEIGHTS."""
    path = Path(os.path.expanduser(name))
    if str(name) and os.path.isdir(path):
        return path
    if os.path.exists(path) and str(name):
        raise UserError(f"{name} is a file: name the folder that holds the model, as in {path.parent}")
    model = name.as_posix() if isinstance(name, Path) else name
    owner = model.rpartition("/")[0]
    if not _HUB_NAME.fullmatch(model) or model.endswith(_FILE_SUFFIXES) or owner == "runs" or os.path.isdir(owner):
        raise UserError(f"there is no folder {model!r}: name a run, a model's folder, or a hub model as OWNER/NAME")
    try:
        return _Cache(model).fill([file for file in files if file != CONFIG], weights)
    except OSError as error:
        raise UserError(
            f"cannot store {model} in {_own_cache()} ({error.strerror}): make room there, or set HF_HOME elsewhere"
        ) from None


def _setting(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.expanduser(value)) if value else None


def _user_cache() -> Path:
    return _setting("XDG_CACHE_HOME") or Path.home() / ".cache"


def _own_cache() -> Path:
    return (_setting("HF_HOME") or _user_cache()) / "minisum"


def _hugging_face_cache() -> Path:
    return _setting("HF_HUB_CACHE") or (_setting("HF_HOME") or _user_cache() / "huggingface") / "hub"


class _Cache:
    """One model's files, in our cache and in Hugging Face's."""

    def __init__(self, model: str) -> None:
        self.model = model
        entry = "models--" + model.replace("/", "--")
        self.folder = _own_cache() / entry
        theirs = _hugging_face_cache() / entry
        commit = "none"
        with suppress(OSError, UnicodeError):
            commit = (theirs / "refs" / "main").read_text().strip()
        self.snapshot = theirs / "snapshots" / commit
        self.not_in_snapshot = theirs / ".no_exist" / commit  # their markers for the files that a model lacks

    def fill(self, optional: list[str], weights: bool) -> Path:
        required = [(CONFIG,), WEIGHTS] if weights else [(CONFIG,)]
        optional = [file for file in optional if not os.path.exists(self.not_in_snapshot / file)]
        wanted = required + [(file,) for file in optional]
        if all(any(os.path.isfile(self.snapshot / file) for file in choices) for choices in wanted):
            return self.snapshot
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._get(CONFIG):
            raise UserError(f"{self.model} is not a folder here, nor a hub model with a {CONFIG}: check the spelling")
        self._get_optional(optional)
        if weights and not self._get(*WEIGHTS):
            raise UserError(f"{self.model} has neither {' nor '.join(WEIGHTS)}: choose a model that has one of them")
        return self.folder

    def _get_optional(self, files: list[str]) -> None:
        unknown = [file for file in files if not self._at_hand(file) and not self._marker(file).exists()]
        for done, file in enumerate(unknown):
            try:
                if not self._get(file):
                    self._marker(file).touch()
            except Unreachable:
                # A copy made by another library has what that library needed, which is likely to be enough.
                if not os.path.isfile(self.snapshot / CONFIG):
                    raise
                notice(f"The hub is out of reach: using the cached {self.model}, without {', '.join(unknown[done:])}.")
                return

    def _marker(self, file: str) -> Path:
        return self.folder / f".no-{file}"

    def _get(self, *choices: str) -> bool:
        """Put one of these files in our folder: any that is on this machine, or else the first that the hub has."""
        if any(self._at_hand(file) for file in choices):
            return True
        if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
            raise Unreachable(f"{choices[0]} of {self.model} is not cached: unset HF_HUB_OFFLINE to download it")
        from minisum.weights.download import download  # urllib and ssl take longer to import than all of the above

        return any(download(self.model, self.folder / file) for file in choices)

    def _at_hand(self, file: str) -> bool:
        ours, theirs = self.folder / file, self.snapshot / file
        if not ours.is_file() and os.path.isfile(theirs):
            link = ours.with_name(f"{file}.{os.urandom(8).hex()}.part")
            try:
                link.symlink_to(theirs.resolve())
            except OSError:  # Windows allows symbolic links to few users
                link.hardlink_to(theirs.resolve())
            link.replace(ours)  # in one step, and over a link whose file has been deleted
        return ours.is_file()
