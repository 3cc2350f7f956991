"""The package as a whole: how it installs, which way its imports point, and the checkpoints that it must open."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

import minisum

ORDER = ["messages", "tokenizer", "text", "data", "models", "weights", "fast", "report", "inference", "training", "cli"]
CHECKPOINTS = Path(__file__).parent / "data" / "checkpoints"


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


@pytest.mark.parametrize("folder", ORDER[2:])
def test_imports_point_one_way_and_to_the_stated_packages_alone(folder):
    allowed = {*sys.stdlib_module_names, "minisum", "numpy", "tqdm", "pyarrow", *["torch"] * (folder != "text")}
    for path in (ROOT / "minisum" / folder).rglob("*.py"):
        for package, *inner in (name.split(".") for name in imported_by(path)):
            assert package in allowed, path
            assert package != "minisum" or ORDER.index(inner[0]) <= ORDER.index(folder), path


def test_an_installed_wheel_runs_the_main_job_beside_a_foreign_tokenizer(tmp_path, micro_bert):
    site = tmp_path / "site"
    install = ["pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--quiet", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", *install], check=True)
    assert {path.name for path in site.iterdir() if not path.name.endswith("-info")} == {"bin", "minisum"}
    (tmp_path / "tokenizer.py").write_text("raise RuntimeError('somebody else wrote this')")

    def run(command, *arguments):
        launch = f"import runpy, sys; sys.path[1:1] = [{str(site)!r}]; "  # after the current folder, as when installed
        launch += f"runpy.run_path({str(site / 'bin' / command)!r}, run_name='__main__')"
        done = subprocess.run(
            [sys.executable, "-c", launch, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("minisum-train", "--task", "bertsum-ext", "--init", micro_bert, "--steps", 1)
    assert run("minisum-sample", "--ckpt", "runs/bertsum-ext", "--text", "Rain fell.") == "Rain fell.\n"


@pytest.mark.parametrize(
    "folder", sorted(CHECKPOINTS.glob("format-*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_checkpoint_of_every_released_format_gives_what_it_gave(folder):
    case = json.loads((folder / "expected.json").read_text())
    assert minisum.load(folder, device="cpu")(case["text"]) == case["output"]
