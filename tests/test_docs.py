"""The README and the docs stay true: their commands and code run, print what is shown, and name things that exist."""

import ast
import csv
import re
import shlex
from glob import glob

import pyarrow
import pyarrow.parquet
import pytest
import transformers
from conftest import ROOT, SAMPLE, read_jsonl, save_random_bart, write_jsonl

from minisum.cli import sample, train
from minisum.data.readable import MULTILINGUAL_BERT
from minisum.tokenizer import train_wordpiece
from minisum.training.tasks.starting import ENGLISH_ENCODER

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# A Python block; the output that the page shows; or a command, unless it is a synopsis with a WORD to fill in.
PART = re.compile(
    r"^```python\n(?P<code>(?s:.*?))^```|^```text\n(?P<shown>(?s:.*?))^```"
    r"|^ {4,}(?:pip install \. && )?(?:python|torchrun \S+ \d) (?P<command>(?:train|sample)\.py (?!.*\b[A-Z]{4,}\b).*)",
    re.MULTILINE,
)
COMMANDS = {"train.py": train.main, "sample.py": sample.main}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, stories, vocabulary):
    """Tiny models, and a few documents in every file that a page mentions. A folder comes before a hub name."""
    folder = tmp_path_factory.mktemp("stand-ins")
    english, japanese = stories[:6], read_jsonl(SAMPLE / "ja.jsonl")
    for name in ("facebook/bart-base", "facebook/bart-large", "facebook/bart-large-cnn"):
        save_random_bart(folder / name, vocabulary, deviation=0.3, positions=1024)
    berts = dict.fromkeys([ENGLISH_ENCODER, "google-bert/bert-base-uncased"], vocabulary)
    berts[MULTILINGUAL_BERT] = train_wordpiece((each["text"] + each["summary"] for each in japanese), 4000, True)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    for name, tokenizer in berts.items():
        config = transformers.BertConfig(vocab_size=len(tokenizer), **sizes)
        transformers.BertModel(config).save_pretrained(folder / name)
        tokenizer.save(folder / name)

    (folder / "articles").mkdir()
    texts = {f"articles/{number}.txt": story["text"] for number, story in enumerate(english)}
    texts |= {"article.txt": english[0]["text"], "記事.txt": japanese[0]["text"]}
    texts |= {"corpus.txt": "\n".join(story["text"] for story in japanese)}
    texts |= {"tickets.csv": "Subject,Description\nJam,The printer is stuck.\n"}
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    write_jsonl(folder / "news.jsonl", english)
    write_jsonl(folder / "ニュース.jsonl", japanese[:6])
    with open(folder / "news.csv", "w", encoding="cp932", errors="replace", newline="") as file:
        rows = [[story["text"], *story["summary"].split("\n")] for story in japanese[:6]]
        csv.writer(file).writerows([["本文", "要約1", "要約2", "要約3"], *rows])
    table = pyarrow.Table.from_pylist([{"article": each["text"], "highlights": each["summary"]} for each in english])
    for split in ("train", "validation", "test"):
        pyarrow.parquet.write_table(table, folder / f"{split}-00000-of-00001.parquet")
    return folder


def parts_of(page):
    return list(PART.finditer(page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", list(filter(parts_of, PAGES)), ids=lambda page: page.name)
def test_a_pages_commands_and_code_run_and_print_what_it_shows(page, stand_ins, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for path in [ROOT / "docs"] if page.name == "tour.md" else stand_ins.iterdir():  # the tour shows real models
        (tmp_path / path.name).symlink_to(path)
    variables = {}
    for part in parts_of(page):
        if part["code"]:
            exec(part["code"], variables)
        elif part["shown"]:
            assert part["shown"] in capsys.readouterr().out
        else:
            script, *arguments = (each for word in shlex.split(part["command"]) for each in glob(word) or [word])
            if script == "train.py" and "wordpiece" not in arguments and "--epochs" not in arguments:
                arguments += ["--steps", "1"]
            assert COMMANDS[script](arguments) == 0, part["command"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_files_functions_and_headings_that_exist(page):
    text = page.read_text(encoding="utf-8")
    for path, name in re.findall(r"`(\w+/[\w/]+\.py)(?:: (\w+))?`", text):
        source = next(each for each in (ROOT / "minisum" / path, ROOT / path) if each.exists())
        assert not name or name in {getattr(node, "name", "") for node in ast.walk(ast.parse(source.read_bytes()))}
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
