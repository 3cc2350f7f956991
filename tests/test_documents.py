import csv
import gzip
import io
import json
import random
import sys
import time
from pathlib import Path

import pytest

from minisum.data.documents import MAX_DOCUMENT_BYTES, Document, ReadOptions, read_documents
from minisum.messages import UserError


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_documents([name], ReadOptions(**options)))


def pipe(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))


ONE, TWO = {"id": 7, "text": "Rain, then sun.", "summary": "Rain."}, {"id": 8, "text": "Café shut.", "summary": None}
LINES = f"{json.dumps(ONE)}\n{json.dumps(TWO)}\n"
TABLE = 'id,text,summary\n7,"Rain, then sun.",Rain.\n8,Café shut.,\n'
SAVED = [
    ("a.jsonl", LINES),
    ("a.JSONL", "\ufeff" + LINES.replace("\n", "\r\n\r\n").replace("null", "NaN")),
    ("a.jsonl.gz", gzip.compress(LINES.encode())),
    ("a.jsonl", json.dumps([ONE, TWO], indent=2)),
    ("a.jsonl", json.dumps(ONE, indent=2) + "\n" + json.dumps(TWO, indent=2)),
    ("a.json", LINES),
    ("a.json", json.dumps([ONE, TWO])),
    ("a.json", json.dumps({"source": "desk", "data": [ONE, TWO]})),
    ("a.json", json.dumps({key: {"0": ONE[key], "1": TWO[key]} for key in ONE})),
    ("a.csv", TABLE),
    ("a.csv", "\ufeff" + TABLE.replace("\n", "\r\n")),
    ("a.csv", TABLE.replace("\n", "\r")),
    ("a.csv.gz", gzip.compress(TABLE.encode())),
    ("a.csv", "Article\n\nSource,Help desk\n" + TABLE + ",,\n\nid,text,summary\n"),
    ("a.csv", "sep=;\n ID ;Article;HIGHLIGHTS;\n7;Rain, then sun.;Rain.;\n;;;\n8;Café shut.\n"),
    ("a.csv", 'id, text, summary\n7, "Rain, then sun.", Rain.\n8, Café shut., \n'),
    ("a.tsv", "id\tsource\tbody\ttgt\n7\tWire\tRain, then sun.\tRain.\n8\tWire\tCafé shut.\t\n"),
]


@pytest.mark.parametrize(("name", "content"), SAVED, ids=range(len(SAVED)))
def test_the_same_records_however_they_were_saved(name, content):
    assert read(name, content) == [Document("7", "Rain, then sun.", "Rain."), Document("8", "Café shut.")]


def test_parquet():
    parquet = pytest.importorskip("pyarrow.parquet")
    parquet.write_table(sys.modules["pyarrow"].Table.from_pylist([ONE, TWO]), "a.parquet")
    whole = Path("a.parquet").read_bytes()
    assert read("b.parquet", whole) == read("b.parquet.gz", gzip.compress(whole)) == read("a.csv", TABLE)
    with pytest.raises(UserError, match=r"c\.parquet: not Parquet"):
        read("c.parquet", whole[:-9])


def test_text_and_story_files():
    assert read("a.txt", "\ufeffOne\0 line\r\nwraps.") == [Document("a.txt", "One\0 line\r\nwraps.")]
    story = "Rain fell.\n\nRoads shut.\n\n@highlight\n\nRain\n\n@highlight\n\nRoads\n"
    assert read("a.story", story) == [Document("a.story", "Rain fell.\n\nRoads shut.", "Rain\nRoads")]


def test_lists_pairs_and_labels():
    record = {"Src": ["A b", "", "C \ud83d"], "target": ["A", "C"], "Text B": "D", "label": 0.0}
    assert read("a.jsonl", json.dumps(record)) == [Document("1", "A b\n\nC \ufffd", "A\nC", "0", "D")]


def test_a_japanese_excel_export():
    content = "題,本文,要約1,要約２,要約3\r\n雨,①雨が降った。,雨,,傘\r\n".encode("cp932")
    fields = {"text_field": ["題", "本文"], "summary_field": ["要約1", "要約2", "要約3"]}
    assert read("a.csv", content, encoding="cp932", **fields) == [Document("1", "雨\n\n①雨が降った。", "雨\n傘")]
    with pytest.raises(UserError, match=r"a\.csv.*--encoding.*cp932"):
        read("a.csv", content, **fields)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize(("name", "content"), [("a.txt", "Sun."), ("a.csv", TABLE), ("a.jsonl", LINES), SAVED[6]])
def test_encodings_are_never_guessed(name, content, encoding):
    assert read(name, content.encode(encoding), encoding=encoding) == read(name, content)
    with pytest.raises(UserError, match="--encoding"):
        read(name, content.encode(encoding))


def test_tables_without_quoting():
    assert [d.text for d in read("a.csv", 'text\nRain, then sun.\n"Two\nlines"\n')] == ["Rain, then sun.", "Two\nlines"]
    assert read("a.tsv", 'id\ttext\n1\t"Go," he said.\n')[0].text == '"Go," he said.'


def test_a_doubtful_source_column_is_pointed_out(capsys):
    read("a.csv", "source,target\nRain fell all day.,Rain.\n")
    assert not capsys.readouterr().err
    read("a.csv", "Source,Description\nPhone,The lift is stuck.\n")
    assert "--text-field" in capsys.readouterr().err


@pytest.mark.parametrize(
    "bad", [b'{"text": "cut', b"[1]", b'{"other": 1}', b'{"text": {"a": 1}}', b'{"text": "\xe9"}', b'{"a":' * 5000]
)
def test_a_bad_line_costs_no_other(bad):
    documents = read("a.jsonl", b"\n".join([bad, b'{"text": "A"}', bad, b'{"text": "B"}']))
    assert [d.text for d in documents] == ["", "A", "", "B"]
    assert [d.error and d.error[:16] for d in documents] == ["a.jsonl, line 1:", None, "a.jsonl, line 3:", None]


@pytest.mark.parametrize("bad", [b'2,"never closed', b"2,one,too many", b"2,caf\xe9", b"Total", b'2,"a"b'])
def test_a_bad_row_costs_no_other(bad):
    documents = read("a.csv", b"id,text\n1,A\n" + bad + b'\n3,B\n4,"C\nD"\n5,E\n')
    assert [d.text for d in documents] == ["A", "", "B", "C\nD", "E"]
    assert [d.error[:14] for d in documents if d.error] == ["a.csv, line 3:"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "a.csv",
            "Tickets, May\nKind;Subject;Note\nArticle;Lift;Stuck\n",
            {},
            "--text-field.*'Kind', 'Subject', 'Note'",
        ),
        ("a.csv", TABLE, {"text_field": ["txet"]}, "no column 'txet'.*'id', 'text'"),
        ("a.jsonl", LINES, {"summary_field": ["gist"]}, "no column 'gist'.*--summary-field"),
        ("a.csv", "Text,TEXT\na,b\n", {}, "2 columns"),
        ("a.csv", "id,text\n", {}, "no records"),
        ("a.csv", '""\n', {}, "no records"),
        ("a.json", '\n\n[\n\n{"text": }]', {}, "line 5"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-12], {}, "cut short"),
        ("a.pdf", "", {}, "pdftotext"),
        ("a.txt", "%PDF-1.7", {}, "pdftotext"),
        ("a.docx", "", {}, "Word"),
        ("a.html", "<p>Rain.</p>", {}, "web page"),
        ("a.XLSX", "", {}, "CSV UTF-8"),
        ("a.txt", "a", {"encoding": "hex"}, "--encoding hex"),
        ("a.txt", "a", {"limit": 0}, "--limit"),
    ],
    ids=range(15),
)
def test_refusals_name_the_cause(name, content, options, message):
    with pytest.raises(UserError, match=message):
        read(name, content, **options)


def test_a_missing_path_is_refused_before_any_is_read():
    Path("a.txt").touch()
    with pytest.raises(UserError, match=r"b\.txt"):
        read_documents(["a.txt", "b.txt"])


def test_a_folder():
    Path("in/sub").mkdir(parents=True)
    for name, content in {"b.pdf": "", "a.txt": "A", ".hidden": "H", "sub/c.csv": "text\nC\n"}.items():
        Path("in", name).write_text(content)
    found = [(d.id, d.text, bool(d.error)) for d in read_documents(["in"])]
    assert found == [("in/a.txt", "A", False), ("in/b.pdf", "", True), ("in/sub/c.csv:1", "C", False)]


@pytest.mark.parametrize(
    ("content", "fields", "texts"),
    [
        ("[Update] Rain.\nSun.", (), ["[Update] Rain.\nSun."]),
        (LINES, (), [ONE["text"], TWO["text"]]),
        (json.dumps([ONE, TWO]), (), [ONE["text"], TWO["text"]]),
        (TABLE, ["text"], [ONE["text"], TWO["text"]]),
    ],
)
def test_standard_input_loses_nothing_by_being_looked_at(monkeypatch, content, fields, texts):
    pipe(monkeypatch, content)
    assert [d.text for d in read_documents(["-"], ReadOptions(fields))] == texts


def test_a_limit_reads_no_further(monkeypatch):
    pipe(monkeypatch, LINES * 10_000)
    assert len(list(read_documents(["-"], ReadOptions(limit=3)))) == 3
    assert sys.stdin.buffer.tell() < 100_000


def test_the_size_limit_counts_bytes():
    assert len(read("a.txt", "a" * MAX_DOCUMENT_BYTES)[0].text) == MAX_DOCUMENT_BYTES
    with pytest.raises(UserError, match="10 MB"):
        read("a.txt", "雨" * (MAX_DOCUMENT_BYTES // 3 + 1))
    large, small = read("a.csv", f"text\n{'a' * (MAX_DOCUMENT_BYTES + 1)}\n{'b' * 200_000}\n")
    assert "10 MB" in large.error and len(small.text) == 200_000


def test_quotes_that_never_close_take_linear_time():
    start = time.process_time()
    assert len(read("a.csv", "id,text\n1,A\n" + 'a","b\n' * 20_000)) == 20_001
    assert time.process_time() - start < 5


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_standard_library_writes_is_read_back(seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("ab雨 ,;|\t\"'\n\r\0\\\u2028\x85", k=rng.randrange(30))) + "." for _ in range(20)]
    table = io.StringIO()
    csv.writer(table, delimiter=rng.choice(",;\t|")).writerows([("n", "text"), *enumerate(texts)])
    lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    assert [d.text for d in read("a.csv", table.getvalue())] == [d.text for d in read("a.jsonl", lines)] == texts


@pytest.mark.parametrize(("value", "unit"), [(1_600_000_000_123_456_789, "ns"), (10**15, "ms")])
def test_parquet_with_times_that_python_cannot_hold(value, unit):
    import pyarrow.parquet

    table = pyarrow.Table.from_pylist([ONE, TWO])
    pyarrow.parquet.write_table(
        table.append_column("at", pyarrow.array([value] * 2, f"timestamp[{unit}]")), "a.parquet"
    )
    assert read("b.parquet", Path("a.parquet").read_bytes()) == read("a.csv", TABLE)


def test_parquet_with_such_times_in_a_list_names_the_column():
    import pyarrow.parquet

    times = pyarrow.array([[10**15]] * 2, pyarrow.list_(pyarrow.timestamp("ms")))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ONE, TWO]).append_column("edits", times), "a.parquet")
    with pytest.raises(UserError, match="the column 'edits'"):
        read("b.parquet", Path("a.parquet").read_bytes())


def test_parquet_with_a_damaged_footer_gets_one_line():
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([ONE, TWO]), "whole.parquet")
    whole = Path("whole.parquet").read_bytes()
    with pytest.raises(UserError, match=r"damaged: copy or download the file again$"):
        read("a.parquet", whole[:-8] + b"\x0e" * 40 + (40).to_bytes(4, "little") + b"PAR1")


def test_raw_text_may_be_larger_than_a_document():
    text = "雨が降った。電車は止まった。\n" * 300_000
    assert len(text.encode()) > MAX_DOCUMENT_BYTES
    parts = [document.text for document in read("corpus.txt", text, raw=True)]
    assert "".join(parts) == text and all(part.endswith("\n") for part in parts)


def damaged(rng):
    name, content = rng.choice(SAVED)
    data = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 5, 99])] = rng.choices(b'",;\n\r\t{}[]\\\0\xff 1', k=rng.randrange(3))
    return name, bytes(data)


def test_damage_gives_documents_or_one_line_and_never_a_crash():
    rng = random.Random(0)
    for _ in range(1000):
        try:
            assert any(document.error is None for document in read(*damaged(rng)))
        except UserError as error:
            assert str(error).startswith("a.") and "\n" not in str(error)


def test_the_samples_ignore_the_flags_meant_for_other_files():
    for name in ("sample:en", "sample:ja"):
        documents = list(read_documents([name], ReadOptions(["本文"], encoding="cp932")))
        assert len(documents) > 20 and all(d.text and d.summary and d.label for d in documents)


def test_a_real_corpus_is_read_as_json_reads_it(material):
    path = material / "data/livedoor/valid.jsonl.gz"
    expected = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    assert list(read_documents([path])) == [Document(str(r["id"]), r["text"], r["summary"]) for r in expected]
