"""Fetch one file from the hub over HTTP: whole or not at all, and with the token shown to the hub alone."""

import http.client
import os
import re
import ssl
import time
import urllib.error
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from minisum.messages import UserError
from minisum.weights.hub import Unreachable

RETRY_SECONDS = (0.5, 2.0, 6.0)  # the pause before each further attempt
LONGEST_PAUSE = 60  # seconds, whatever the server asks for
SILENCE_SECONDS = 30  # unless HF_HUB_DOWNLOAD_TIMEOUT says otherwise
CHUNK = 1 << 20


def download(model: str, target: Path) -> bool:
    """Save the model's file of that name as `target`. False if the hub has no such file."""
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    if not endpoint.startswith(("http://", "https://")):
        raise UserError(f"HF_ENDPOINT is {endpoint!r}: set it to an address that starts with https://")
    url = f"{endpoint}/{model}/resolve/main/{target.name}"
    for abandoned in target.parent.glob(f"{target.name}.*.part"):
        _remove_if_stale(abandoned)
    # Each process fills a file of its own and renames it, so two at once need no lock.
    part = target.with_name(f"{target.name}.{uuid.uuid4().hex}.part")
    try:
        with part.open("wb") as file:
            if not _fetch_patiently(model, url, file):
                return False
            file.flush()
            os.fsync(file.fileno())
        part.replace(target)
        return True
    finally:
        part.unlink(missing_ok=True)


def _remove_if_stale(part: Path) -> None:
    with suppress(FileNotFoundError):  # its owner has just finished
        if time.time() - part.stat().st_mtime > 3600:
            part.unlink()


def _fetch_patiently(model: str, url: str, file: BinaryIO) -> bool:
    pauses = list(RETRY_SECONDS)
    while True:
        asked_pause = 0
        try:
            _fetch(url, file)
            return True
        except urllib.error.HTTPError as error:
            error.close()
            if error.code == 404:
                return False
            if error.code in (401, 403):  # the hub answers a mistyped name as it answers a private one
                raise UserError(
                    f"{model} is not a folder here, and the hub refuses it (HTTP {error.code}): check the spelling, "
                    "or set HF_TOKEN to a valid token if the model is private or gated"
                ) from None
            cause = f"HTTP {error.code}"
            if error.code not in (408, 429) and error.code < 500:
                pauses.clear()
            asked_pause = min(_asked_pause(error.headers), LONGEST_PAUSE)
        except urllib.error.URLError as error:
            cause = str(error.reason)
            if not isinstance(error.reason, ConnectionResetError):  # no network: waiting will not bring one
                pauses.clear()
        except (http.client.HTTPException, ConnectionError, TimeoutError, ssl.SSLError) as error:
            cause = " ".join(str(error).split())
        if not pauses:
            raise Unreachable(
                f"could not download {url} ({cause}): check the network and HF_ENDPOINT and try again, "
                "or name a folder that holds the model"
            )
        time.sleep(max(pauses.pop(0), asked_pause))


def _fetch(url: str, file: BinaryIO) -> None:
    """One attempt, which goes on from where the last one was cut if the server can."""
    from tqdm import tqdm

    hub = _HubHandler(url)
    request = urllib.request.Request(url, headers={"User-Agent": "minisum"})
    if file.tell():
        request.add_header("Range", f"bytes={file.tell()}-")
    timeout = _number(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT")) or SILENCE_SECONDS
    with urllib.request.build_opener(hub).open(request, timeout=timeout) as response:
        if response.headers.get_content_type() == "text/html":
            raise urllib.error.URLError("a web page came instead, as from a proxy or a login screen")
        if response.status != 206:
            file.seek(0)
            file.truncate()
        length = _number(response.headers.get("Content-Length"))
        size = hub.linked_size or (None if length is None else file.tell() + length)
        name = url.rpartition("/")[2]
        with tqdm(desc=name, total=size, initial=file.tell(), unit="B", unit_scale=True, delay=0.5) as progress:
            while chunk := response.read(CHUNK):
                progress.update(file.write(chunk))
    if size is not None and file.tell() != size:  # read() takes a cut connection for the end of the file
        raise ConnectionError(f"{file.tell():,} bytes came, of {size:,}")


class _HubHandler(urllib.request.BaseHandler):
    """Sees every request and response on the way to a file. Large files redirect to another host."""

    def __init__(self, url: str) -> None:
        self.origin = urlsplit(url)[:2]  # scheme, host and port
        self.linked_size: int | None = None  # the size of a large file, which the hub states as it redirects

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        token = os.environ.get("HF_TOKEN", "").strip()
        if not (token.isascii() and token.isprintable()):
            raise UserError("HF_TOKEN holds characters that no token has: copy it again, or unset it")
        if token and urlsplit(request.full_url)[:2] == self.origin:
            request.add_unredirected_header("Authorization", f"Bearer {token}")  # a plain header would travel on
        return request

    def http_response(self, request: urllib.request.Request, response: Any) -> Any:
        self.linked_size = self.linked_size or _number(response.headers.get("X-Linked-Size"))
        return response

    https_request, https_response = http_request, http_response


def _asked_pause(headers: Any) -> int:
    """The hub gives the seconds left in its window as `RateLimit: "resolvers";r=0;t=55`; a mirror, as Retry-After."""
    window = re.search(r";\s*r=0;\s*t=(\d+)", headers.get("RateLimit", ""))
    return _number(window[1] if window else headers.get("Retry-After")) or 0


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None
