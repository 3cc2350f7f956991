import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from minisum.messages import UserError
from minisum.weights import download
from minisum.weights.hub import locate

MODEL = "acme/tiny"
WEIGHTS = bytes(range(256)) * 40


class Handler(BaseHTTPRequestHandler):
    """Serves `files`. A file's entry in `faults` is a list of (status, headers, body) to answer with first."""

    def do_GET(self):
        server, name = self.server, self.path.rpartition("/")[2]
        server.requests.append((self.path, self.headers))
        server.on_request(name)
        status, headers, body = (200, {}, server.files[name]) if name in server.files else (404, {}, b"")
        if server.faults.get(name):
            status, headers, body = server.faults[name].pop(0)
        elif server.ranges and "Range" in self.headers:
            status, body = 206, body[int(self.headers["Range"][6:-1]) :]
        self.send_response(status)
        for key, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def serve(files):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.requests, server.ranges = files, {}, [], False
        server.on_request = lambda name: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("HF_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    with serve({"config.json": b"{}", "vocab.txt": b"a\nb\n", "model.safetensors": WEIGHTS}) as server:
        server.pauses = []
        monkeypatch.setattr(download.time, "sleep", server.pauses.append)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def no_network(hub, monkeypatch):
    with socket.socket() as bound:  # ours, and not listening
        bound.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{bound.getsockname()[1]}")
        yield


def their_cache(root, files, lacking=()):
    entry = root / "models--acme--tiny"
    for folder in ("refs", "blobs", "snapshots/abc", ".no_exist/abc"):
        (entry / folder).mkdir(parents=True)
    (entry / "refs/main").write_text("abc")
    for name in files:
        (entry / "blobs" / name).write_text(f"cached {name}")
        (entry / "snapshots/abc" / name).symlink_to(f"../../blobs/{name}")
    for name in lacking:
        (entry / ".no_exist/abc" / name).touch()
    return entry


def asked(server):
    return [path.rpartition("/")[2] for path, _ in server.requests]


def stored(tmp_path):
    return sorted(path.name for path in (tmp_path / "home/minisum").glob("*/*"))


def test_a_second_call_makes_no_request(hub, tmp_path):
    for _ in range(2):
        folder = locate(MODEL, ["vocab.txt", "merges.txt"], weights=True)
        assert asked(hub) == ["config.json", "vocab.txt", "merges.txt", "model.safetensors"]
    assert hub.requests[0][0] == "/acme/tiny/resolve/main/config.json"
    assert folder.parent == tmp_path / "home/minisum"
    assert (folder / "model.safetensors").read_bytes() == WEIGHTS
    assert not (folder / "merges.txt").exists()


def test_weights_come_only_when_asked_for_and_fall_back_to_the_old_format(hub):
    assert os.listdir(locate(MODEL)) == ["config.json"]
    del hub.files["model.safetensors"]
    with pytest.raises(UserError, match="has neither"):
        locate(MODEL, weights=True)
    hub.files["pytorch_model.bin"] = b"old"
    assert (locate(MODEL, weights=True) / "pytorch_model.bin").read_bytes() == b"old"


@pytest.mark.parametrize("name", ["runs/ext", "./ext", "/no/ext", "a/b/c", "mine/ext", "ext.pt", "../ext", "a b", ""])
def test_paths_never_reach_the_network(hub, name):
    Path("mine").mkdir()
    assert locate("mine", ["vocab.txt"], weights=True) == Path("mine")
    with pytest.raises(UserError, match="no folder"):
        locate(name)
    assert not hub.requests


def test_a_file_is_not_a_model(hub):
    Path("model.safetensors").touch()
    with pytest.raises(UserError, match="name the folder"):
        locate("model.safetensors")


@pytest.mark.parametrize(
    ("variable", "below"), [("HF_HOME", "hub"), ("HF_HUB_CACHE", ""), ("XDG_CACHE_HOME", "huggingface/hub")]
)
def test_a_partial_snapshot_is_completed_and_left_untouched(hub, tmp_path, monkeypatch, variable, below):
    if variable == "XDG_CACHE_HOME":
        monkeypatch.delenv("HF_HOME")
    monkeypatch.setenv(variable, str(tmp_path / "cache"))
    entry = their_cache(tmp_path / "cache" / below, ["config.json", "pytorch_model.bin"], lacking=["merges.txt"])
    before = sorted(entry.rglob("*"))
    folder = locate(MODEL, ["vocab.txt", "merges.txt"], weights=True)
    assert asked(hub) == ["vocab.txt"]
    assert (folder / "pytorch_model.bin").read_text() == "cached pytorch_model.bin"
    assert sorted(entry.rglob("*")) == before and tmp_path in folder.parents


def test_a_link_whose_file_was_deleted_is_downloaded(hub, tmp_path):
    entry = their_cache(tmp_path / "home/hub", ["config.json"])
    locate(MODEL, ["vocab.txt"])
    (entry / "blobs/config.json").unlink()
    assert (locate(MODEL) / "config.json").read_text() == "{}"


def test_no_network(no_network, tmp_path, capsys):
    with pytest.raises(UserError, match="check the network"):
        locate(MODEL)
    their_cache(tmp_path / "home/hub", ["config.json", "model.safetensors"])
    assert (locate(MODEL, ["merges.txt"], weights=True) / "model.safetensors").is_file()
    assert "without merges.txt" in capsys.readouterr().err
    assert stored(tmp_path) == ["config.json", "model.safetensors"]  # unknown is not remembered as missing


def test_offline_mode(hub, monkeypatch):
    folder = locate(MODEL, ["merges.txt"])
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert locate(MODEL, ["merges.txt"]) == folder
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        locate(MODEL, ["vocab.txt"])
    assert asked(hub) == ["config.json", "merges.txt"]


@pytest.mark.parametrize(("status", "cure"), [(401, "HF_TOKEN"), (403, "HF_TOKEN"), (404, "spelling")])
def test_refusals_are_neither_retried_nor_remembered(hub, status, cure):
    hub.faults["config.json"] = [(status, {}, b"")]
    with pytest.raises(UserError, match=cure):
        locate(MODEL)
    assert len(hub.requests) == 1
    assert (locate(MODEL) / "config.json").is_file()


def test_a_busy_hub_is_asked_again(hub):
    hub.faults["config.json"] = [(429, {"Retry-After": 7}, b""), (503, {}, b""), (429, {"Retry-After": 9999}, b"")]
    assert (locate(MODEL) / "config.json").read_text() == "{}"
    assert hub.pauses == [7, 2, 60]


def test_the_hubs_own_rate_limit_header_sets_the_pause(hub):
    hub.faults["config.json"] = [(429, {"RateLimit": '"resolvers";r=0;t=55'}, b"")]
    locate(MODEL)
    assert hub.pauses == [55]


@pytest.mark.parametrize("ranges", [False, True])
def test_a_cut_download_goes_on(hub, ranges):
    hub.ranges = ranges
    hub.faults["model.safetensors"] = [(200, {"Content-Length": len(WEIGHTS)}, WEIGHTS[:1000])]
    assert (locate(MODEL, weights=True) / "model.safetensors").read_bytes() == WEIGHTS
    assert hub.requests[-1][1]["Range"] == "bytes=1000-"


@pytest.mark.parametrize(
    "fault",
    [
        (500, {}, b""),
        (200, {"Content-Length": 99}, b"short"),
        (200, {"X-Linked-Size": 99}, b"short"),
        (200, {"Content-Type": "text/html"}, b"<p>Log in"),
    ],
)
def test_a_bad_file_is_never_kept(hub, tmp_path, fault):
    hub.faults["model.safetensors"] = [fault] * 4
    with pytest.raises(UserError, match="could not download"):
        locate(MODEL, weights=True)
    assert stored(tmp_path) == ["config.json"]


def test_the_token_goes_to_the_hub_alone(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up\n")
    with serve({"blob": b"elsewhere"}) as other:
        hub.faults["config.json"] = [(307, {"Location": "/renamed"}, b"")]
        hub.faults["renamed"] = [(302, {"Location": f"{other.url}/blob"}, b"")]
        assert (locate(MODEL) / "config.json").read_text() == "elsewhere"
    assert [headers["Authorization"] for _, headers in hub.requests] == ["Bearer made-up"] * 2
    assert [headers["Authorization"] for _, headers in other.requests] == [None]


def test_two_processes_at_once(hub, tmp_path):
    both = threading.Barrier(2, timeout=30)
    hub.on_request = lambda name: name == "model.safetensors" and both.wait()
    code = f"from minisum.weights.hub import locate; locate({MODEL!r}, weights=True)"
    processes = [subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[1]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert stored(tmp_path) == ["config.json", "model.safetensors"]
    assert (locate(MODEL, weights=True) / "model.safetensors").read_bytes() == WEIGHTS


def test_what_a_killed_download_left_is_cleared(hub, tmp_path):
    part = locate(MODEL) / "vocab.txt.1.part"
    part.touch()
    os.utime(part, (0, 0))
    locate(MODEL, ["vocab.txt"])
    assert stored(tmp_path) == ["config.json", "vocab.txt"]


def test_a_cache_that_cannot_be_written(hub, tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(UserError, match="set HF_HOME"):
        locate(MODEL)
