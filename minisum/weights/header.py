"""What a checkpoint's config.json says about itself: its format, and how it is to be used. This needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from minisum.messages import UserError
from minisum.weights.files import Json, read_json, write_json
from minisum.weights.hub import locate

FORMAT_VERSION = 1


@dataclass
class Header:
    folder: Path
    config: Json
    usage: Json

    @property
    def vocabulary_only(self) -> bool:
        return self.usage.get("task") == "wordpiece"


def read_header(name: str | Path) -> Header:
    """Of a run, a folder or a hub name."""
    folder = locate(name)
    paths = [path for path in (folder / "config.json", folder / "bert_config.json") if path.exists()]
    if not paths:
        raise UserError(f"{name} is not a checkpoint: it has no config.json")
    config = read_json(paths[0])
    with naming_faults(name):
        ours = config.setdefault("minisum", {})
        if (version := ours.get("format", FORMAT_VERSION)) > FORMAT_VERSION:
            raise UserError(f"it is in format {version}, and this minisum reads up to {FORMAT_VERSION}; upgrade it")
        return Header(folder, config, {**ours.get("usage", {})})


def write_header(folder: Path, config: Json, usage: Json) -> None:
    ours = config.get("minisum", {}) | {"format": FORMAT_VERSION, "usage": usage}
    write_json(folder / "config.json", config | {"minisum": ours})


@contextmanager
def naming_faults(name: str | Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"cannot load {name}: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"cannot load {name}: its config.json is malformed ({error!r})") from None
