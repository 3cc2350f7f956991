"""sample.py and the Python interface."""

import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, SAMPLE, read_jsonl, write_jsonl

import minisum
from minisum.inference.scoring import Scoreboard
from minisum.text.sentences import one_line

AWKWARD = {case["id"]: case for case in read_jsonl(Path(__file__).parent / "data" / "awkward-documents.jsonl")}
UNREADABLE = [name for name in AWKWARD if name.startswith(("ja-", "korean"))]
TEN = " ".join(f"The {word} was late again." for word in "bus ferry train tram post milk baker mayor vet choir".split())


def script(*arguments, **settings):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT, **settings)


def test_a_piped_article_gives_its_summary_alone_without_torch_or_mecab():
    done = script("-X", "importtime", "sample.py", "--ckpt", "lead", "--sentences", 2, input=TEN)
    assert (done.returncode, done.stdout) == (0, "The bus was late again.\nThe ferry was late again.\n")
    assert "minisum.cli" in done.stderr and not any(name in done.stderr for name in ("torch", "fugashi", "numpy"))


@pytest.mark.parametrize("command", ["train.py", "sample.py"])
@pytest.mark.parametrize(("flag", "status"), [("--help", 0), ("--wrong", 2)])
def test_help_and_a_wrong_flag_need_no_torch(command, flag, status):
    done = script("-X", "importtime", command, flag)
    assert done.returncode == status and "torch" not in done.stderr and "Traceback" not in done.stderr


def test_learning_and_showing_a_vocabulary_need_no_torch(tmp_path):
    learned = script("-X", "importtime", "train.py", "--task", "wordpiece", "--out", tmp_path / "run")
    shown = script("-X", "importtime", "sample.py", "--ckpt", tmp_path / "run", "--text", "the")
    assert shown.stdout == "the\n" and not re.search(r"\| +torch$", learned.stderr + shown.stderr, re.MULTILINE)


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, ROOT / "sample.py", "--ckpt", "lead", *["sample:en"] * 5]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(("asked", "lines"), [(1, 1), (5, 5), (50, 10)])
def test_the_count_of_sentences_is_met_in_document_order(sample, extractive_run, asked, lines):
    picked = sample("--ckpt", extractive_run, "--text", TEN, "--sentences", asked).out.splitlines()
    assert len(picked) == lines and picked == sorted(picked, key=TEN.index)


def test_a_summary_does_not_depend_on_its_batch_or_on_how_accents_were_typed(extractive_run, stories):
    model, texts = minisum.load(extractive_run, device="cpu"), [story["text"] for story in stories[:8]]
    assert model.summarize(texts) == [model.summarize(text) for text in texts]
    assert model.summarize("The cafe\u0301 shut.") == "The cafe\u0301 shut."
    assert model.features("caf\u00e9").equal(model.features("cafe\u0301"))


def test_blank_and_bad_records_keep_their_places(sample, extractive_run, tmp_path):
    texts = [TEN, "", "  \n", "Ok.", "서울에 비가 온다"]
    data = write_jsonl(tmp_path / "in.jsonl", [{"text": text} for text in texts])
    outcome = sample("--ckpt", extractive_run, data)
    assert outcome.status == 1 and [record["text"] for record in outcome.records] == texts
    _, empty, blank, short, korean = outcome.records
    assert empty["summary"] == blank["summary"] == "" and "no text" in blank["notes"][0]
    assert short["summary"] == "Ok." and "cannot read Korean" in korean["error"]


def test_records_are_training_data(sample, train, micro_bert):
    assert sample("--ckpt", "lead", "sample:en", "--limit", 6, "--out", "labelled.jsonl").status == 0
    assert train("--task", "bertsum-ext", "--init", micro_bert, "--data", "labelled.jsonl", "--steps", 1).status == 0


def test_a_spreadsheet_comes_back_whole_and_resumes(sample, tmp_path):
    (tmp_path / "in.csv").write_text("Subject,Description,Owner\nJam,=1+1 is stuck. Call us.,Ito\nLeak,It drips.,Bo\n")
    flags = ["--ckpt", "lead", "in.csv", "--text-field", "Subject", "Description", "--out", "out.csv"]
    sample(*flags, "--limit", 1)
    assert sample(*flags).refused("exists already")
    assert sample(*flags, "--resume").status == 0
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["Subject", "Description", "Owner", "summary"],
            ["Jam", "'=1+1 is stuck. Call us.", "Ito", "Jam\n=1+1 is stuck.\nCall us."],
            ["Leak", "It drips.", "Bo", "Leak\nIt drips."],
        ]


def test_a_spreadsheet_that_lost_its_widest_row_is_not_resumed_askew(sample, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", [{"text": "Rain fell."}, {"text": "Sun shone.", "desk": "Ito"}])
    flags, out = ["--ckpt", "lead", "in.jsonl", "--out", "out.csv"], tmp_path / "out.csv"
    sample(*flags)
    out.write_bytes(cut := out.read_bytes()[:-9])
    assert sample(*flags, "--resume").refused("record 2 differs") and out.read_bytes() == cut


def test_a_japanese_excel_export_trains(train, tmp_path):
    with open(tmp_path / "news.csv", "w", encoding="cp932", errors="replace", newline="") as file:
        rows = [[story["text"], *story["summary"].split("\n")] for story in read_jsonl(SAMPLE / "ja.jsonl")[:6]]
        csv.writer(file).writerows([["本文", "要約1", "要約2", "要約3"], *rows])
    flags = ["--task", "bertsum-ext", "--init", "none", "--size", "tiny", "--steps", 1, "--data", "news.csv"]
    flags += ["--text-field", "本文", "--summary-field", "要約1", "要約2", "要約3"]
    assert train(*flags).refused("news.csv", "--encoding", "cp932")
    assert train(*flags, "--encoding", "cp932").status == 0


def test_scores_stand_beside_the_baselines_and_another_system(sample):
    sample("--ckpt", "oracle", "sample:en", "--limit", 20, "--out", "other.jsonl")
    out = sample("--ckpt", "lead", "sample:en", "--limit", 20, "--score", "--compare", "other.jsonl").out
    rows = {line.split()[0]: line.split()[1:] for line in out.splitlines()[1:5]}
    assert rows["model"] == rows["lead"] != rows["oracle"] == rows["other.jsonl"]
    assert "model  ROUGE-1 +0.00 ± 0.00" in out
    assert sample("--ckpt", "lead", "sample:en", "--compare", "other.jsonl").refused("no record with the id")


@pytest.mark.parametrize(("gains", "half_width"), [([1, 3], 12.706), ([1, 2, 3, 4, 5], 1.963), ([0, 2] * 50, 0.1994)])
def test_the_paired_interval_follows_the_t_table(gains, half_width):
    board = Scoreboard(3)
    board.scores = {"model": {"x": [10 + gain for gain in gains]}, "lead": {"x": [10] * len(gains)}}
    assert board.gain("model", "x") == pytest.approx((sum(gains) / len(gains), half_width), rel=0.005)


def test_markup_and_control_characters_stay_text(sample, extractive_run, tmp_path):
    text = AWKWARD["html-and-leading-formula"]["text"] + " The bell \x1b[2J rang."
    outcome = sample("--ckpt", extractive_run, "--text", text, "--sentences", 99, "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page
    assert "\\u001b[2J" in outcome.out and "\x1b" not in outcome.out + page


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        ("extractive_run", ["--max-length", 20], ["--max-length", "--sentences"]),
        ("extractive_run", ["--sentences", 0], ["1 or more"]),
        ("extractive_run", ["--score"], ["reference summaries"]),
        ("extractive_run", ["--text", " "], ["no text"]),
        ("micro_bart", ["--sentences", 2], ["--sentences", "--max-length"]),
        ("micro_bart", ["--beams", 1, "--length-penalty", 2], ["--beams 2"]),
        ("micro_bart", ["--min-length", 30, "--max-length", 20], ["raise --max-length"]),
        ("micro_bart", ["--max-length", 9999], ["at most 160"]),
        ("micro_bart", ["--ckpt", "oracle"], ["reference summary"]),
        ("micro_bart", ["--ckpt", "runs/nothing"], ["no folder"]),
        ("micro_bart", ["--ckpt", ""], ["facebook/bart-large-cnn", "lead"]),
    ],
)
def test_a_wrong_call_names_its_cure(sample, request, model, arguments, words):
    outcome = sample("--ckpt", request.getfixturevalue(model), "--text", TEN, *arguments)
    assert outcome.refused(*words) and not outcome.out


def test_a_model_that_writes_nothing_is_reported(sample, micro_bart, monkeypatch):
    monkeypatch.setattr("minisum.inference.abstractive.decode_summary", lambda *_, **options: "")
    assert sample("--ckpt", micro_bart, "--text", TEN, "--max-length", 8).refused("wrote nothing")


def test_reaching_the_maximum_length_is_said(sample, micro_bart):
    assert (
        "limit of 15 tokens" in sample("--ckpt", micro_bart, "--text", TEN, "--min-length", 15, "--max-length", 15).err
    )


@pytest.mark.parametrize("name", AWKWARD)
def test_an_extractive_model_quotes_awkward_documents(name, extractive_run):
    case, model = AWKWARD[name], minisum.load("lead" if name in UNREADABLE else extractive_run)
    lines = model.summarize(case["text"], sentences=3).split("\n")
    sentences = [one_line(each) for each in case.get("sentences", minisum.split_sentences(case["text"]))]
    assert set(lines) <= set(sentences or [""]) and len(lines) == min(len(set(sentences)) or 1, 3)


def test_bart_on_awkward_documents(bart_large_cnn):
    for name in UNREADABLE:
        with pytest.raises(minisum.UserError, match="cannot read"):
            bart_large_cnn.summarize(AWKWARD[name]["text"])
    texts = {name: case["text"] for name, case in AWKWARD.items() if name not in UNREADABLE}
    summaries = dict(zip(texts, bart_large_cnn.summarize(list(texts.values()))))
    assert summaries.pop("empty") == summaries.pop("blank") == ""
    assert all(0 < len(summary) <= len(texts[name]) for name, summary in summaries.items()), summaries
    assert summaries["one-short-sentence"] == texts["one-short-sentence"]
    assert "close" in summaries["unpunctuated-transcript"]
    assert summaries["repeated-sentence"].count("out of order") == 1 and "Wednesday" in summaries["repeated-sentence"]
    addresses = [word.rstrip(".") for word in summaries["long-url"].split() if "://" in word or "@" in word]
    assert set(addresses) <= {"plans@brindlemoor.example"}
    assert "\ufeff" not in summaries["bom-and-unicode-line-separators"]
    assert not any("\r" in summary for summary in summaries.values())


def test_the_bar_knows_how_many_documents_are_left_unless_they_come_from_a_pipe(sample, extractive_run, monkeypatch):
    bars = []
    monkeypatch.setattr("minisum.cli.sample.progress", lambda results, **settings: (bars.append(settings), results)[1])
    sample("--ckpt", extractive_run, "sample:en", "--limit", 2, "--out", "out.jsonl")
    sample("--ckpt", extractive_run, "sample:en", "--limit", 5, "--out", "out.jsonl", "--resume")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"text": "Rain fell."}\n' * 3)))
    assert len(sample("--ckpt", extractive_run, "-").records) == 3
    assert [(bar["initial"], bar["total"]) for bar in bars] == [(0, 2), (2, 5), (0, None)]


def test_a_refused_file_in_a_folder_is_named_once(sample, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.txt", "b.pdf"):
        (tmp_path / "in" / name).write_text(TEN)
    assert sample("--ckpt", "lead", "in", "--format", "text").err.count("b.pdf") == 1
