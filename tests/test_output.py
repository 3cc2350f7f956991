import csv
import json
import os
from itertools import pairwise
from pathlib import Path

import pytest

from minisum.cli.output import open_output, refuse_overwrite
from minisum.data.documents import Document, read_documents
from minisum.messages import UserError

AWKWARD = 'A\0 \x1b[31m"b",\r\n\x9b\u202e\u2028雨\\'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(source, out, resume=False):
    """Summarize by the first word, with a note for a blank text. Returns how many documents that took."""
    with open_output(Path(out), None, [source], resume) as output:
        documents = list(output.pending(read_documents([source])))
        for d in documents:
            output.write(d, d.text.split(" ")[0], [] if d.text or d.error else ["no text"], d.error)
    return len(documents)


def rows(name, delimiter=","):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_text_is_the_summary_alone_and_safe_to_show(capsys):
    with open_output(None, "text", [], False) as output:
        output.write(Document("1", "long"), "One\x1b[2J.\r\nTwo.", ["a note"])
        output.write(Document("2", "long"), "Three.")
    assert capsys.readouterr().out == "One\\u001b[2J.\nTwo.\n\nThree.\n"


def test_json_lines_are_safe_to_show_and_valid_data(capsys):
    with open_output(None, "jsonl", [], False) as output:
        output.write(Document("1", AWKWARD), AWKWARD)
        output.write(Document("2", "B", text_b="C"), "sport", ["short"], "failed", field="label")
    out = capsys.readouterr().out
    first, second = out.splitlines()
    assert first.isprintable() and "雨" in first
    assert list(json.loads(first)) == ["id", "text", "summary"]
    assert (json.loads(second)["notes"], json.loads(second)["error"]) == (["short"], "failed")
    Path("a.jsonl").write_bytes(out.encode())
    assert list(read_documents(["a.jsonl"])) == [
        Document("1", AWKWARD, AWKWARD),
        Document("2", "B", None, "sport", "C"),
    ]


@pytest.mark.parametrize(("out", "delimiter"), [("out.csv", ";"), ("out.tsv", "\t")])
def test_a_spreadsheet_comes_back_whole_with_one_more_column(out, delimiter):
    Path("a.csv").write_text('No;Text;Summary;No;\n007;"Rain fell;\nhard";mine;-1,5;x\n')
    run("a.csv", out)
    assert Path(out).read_bytes().startswith(b"\xef\xbb\xbf")
    assert rows(out, delimiter) == [
        ["No", "Text", "Summary", "No", "", "summary_2"],
        ["007", "Rain fell;\nhard", "mine", "-1,5", "x", "Rain"],
    ]


def test_columns_that_first_appear_later_are_kept():
    Path("a.jsonl").write_text('{"text": "A a"}\n{"text": ""}\n{"notes": [1], "text": "B b"}\n5\n')
    run("a.jsonl", "out.csv")
    *good, bad = rows("out.csv")
    assert good == [
        ["text", "notes", "summary", "notes_2"],
        ["A a", "", "A", ""],
        ["", "", "", "no text"],
        ["B b", "[1]", "B", ""],
    ]
    assert bad[3].startswith("error: a.jsonl, line 4")
    assert sorted(os.listdir()) == ["a.jsonl", "out.csv"]


@pytest.mark.parametrize("formula", ["=SUM(B2:B9)", "+A1", "-1+2", "@A1", " =1", "\t=1", "＝1"])
def test_no_cell_runs_as_a_formula(formula):
    Path("a.jsonl").write_text(json.dumps({"text": formula, formula: -3.5e-9}))
    with open_output(Path("out.csv"), None, [], False) as output:
        output.write(next(read_documents(["a.jsonl"])), formula)
    safe = "'" + formula
    assert rows("out.csv") == [["text", safe, "summary"], [safe, "-3.5e-09", safe]]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_resuming_from_any_byte_ends_as_an_unbroken_run(name):
    records = [{"a, b": 1, "text": AWKWARD}, {"text": ""}, {"text": "=B b", "extra": "\udc80"}, 5, {"text": AWKWARD}]
    out, states = Path(name), []
    for size in range(1, len(records) + 1):
        Path("a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records[:size]))
        out.unlink(missing_ok=True)
        run("a.jsonl", name)
        states.append(out.read_bytes())
    for done, (before, after) in enumerate(pairwise(states), 1):
        appended = after[len(before) :] if after.startswith(before) else b"?"  # a wider file replaces the old at once
        for cut in range(len(appended)):
            out.write_bytes(before + appended[:cut])
            assert run("a.jsonl", name, resume=True) == len(records) - done
            assert out.read_bytes() == states[-1]
    assert run("a.jsonl", name, resume=True) == 0


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("other", ["text\nA a\nC c\n", "text\nA a\n", None])
def test_a_file_made_from_other_input_is_refused_and_untouched(name, other):
    Path("a.csv").write_text("text\nA a\nB b\n")
    run("a.csv", name)
    Path("a.csv" if other else name).write_text(other or "my own notes")
    before = Path(name).read_bytes()
    with pytest.raises(UserError, match=f"{name} was not made from this input"):
        run("a.csv", name, resume=True)
    assert Path(name).read_bytes() == before


def test_nothing_is_overwritten():
    Path("in").mkdir()
    Path("a.csv").write_text("text\nA\n")
    Path("link.csv").symlink_to("a.csv")
    with pytest.raises(UserError, match="is an input"):
        run("a.csv", "link.csv", resume=True)
    with pytest.raises(UserError, match="inside the input folder"):
        refuse_overwrite(Path("in/page.html"), ["in"])
    run("a.csv", "new/out.csv")
    with pytest.raises(UserError, match=r"exists already.*--resume"):
        run("a.csv", "new/out.csv")


@pytest.mark.parametrize(
    ("path", "format", "resume", "message"),
    [
        ("out.xlsx", None, False, r"\.csv"),
        ("out.txt", None, True, "--resume"),
        (None, "jsonl", True, "--out"),
        (None, "csv", False, "--out"),
        (".", "jsonl", False, "folder"),
        (f"{__file__}/out.csv", None, False, "cannot write"),
    ],
    ids=range(6),
)
def test_a_wrong_call_is_refused_before_any_work(path, format, resume, message):
    with pytest.raises(UserError, match=message), open_output(path and Path(path), format, [], resume):
        pass
    assert not os.listdir()


def test_a_failure_keeps_what_was_written_and_no_empty_file():
    for name in ("empty.jsonl", "one.jsonl"):
        with pytest.raises(KeyboardInterrupt), open_output(Path(name), None, [], False) as output:
            if name == "one.jsonl":
                output.write(Document("1", "A"), "A")
                assert Path(name).read_text() == '{"id": "1", "text": "A", "summary": "A"}\n'
            raise KeyboardInterrupt
    assert os.listdir() == ["one.jsonl"]
