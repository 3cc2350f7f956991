import pytest
import torch
import transformers
from conftest import read_jsonl

import minisum
from minisum.data.batches import Batch
from minisum.data.readable import MULTILINGUAL_BERT, why_unreadable
from minisum.data.summaries import sentence_lines, source_row, target_row
from minisum.inference.condense import condense
from minisum.inference.guards import without_altered_addresses
from minisum.tokenizer import TOKENIZER_FILES
from minisum.training.tasks.bart import bart_loss
from minisum.weights.checkpoint import load_checkpoint
from minisum.weights.hub import locate


def published(name):
    folder = locate(name, [*TOKENIZER_FILES, "generation_config.json"], weights=True)
    model = transformers.BartForConditionalGeneration.from_pretrained(folder)
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def test_bart_large_cnn_writes_what_transformers_writes(bart_large_cnn, stories):
    text = stories[0]["text"] + "\n\n" + stories[1]["text"]
    model, tokenizer = published("facebook/bart-large-cnn")
    expected = tokenizer.decode(model.generate(**tokenizer(text, return_tensors="pt"))[0], skip_special_tokens=True)
    assert bart_large_cnn.summarize(text).split() == expected.split()


def test_the_stored_summaries_of_transformers(bart_large_cnn, material):
    for case in read_jsonl(material / "reference" / "bart-large-cnn.jsonl"):
        assert bart_large_cnn.summarize(case["text"], **case["options"]).split() == case["expected"].split()


def test_a_short_text_is_not_padded_with_inventions(bart_large_cnn):
    assert bart_large_cnn.summarize("The library closes at six.") == "The library closes at six."


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("台風が上陸した。電車は止まった。", "Japanese"),
        ("서울에 비가 온다", "Korean"),
        ("Вчера в городе шёл дождь.", "script"),
    ],
)
def test_text_that_the_model_cannot_read_is_refused_by_name(bart_large_cnn, text, name):
    with pytest.raises(minisum.UserError, match=f"cannot read .*{name}"):
        bart_large_cnn.summarize(text)


@pytest.mark.parametrize(
    "text", ["कल शहर में बहुत बारिश हुई और सड़कें बंद रहीं।", "Вчера в городе шёл дождь.", "서울에 비가 온다", "昨天下了大雨。"]
)
def test_multilingual_bert_reads_what_the_english_one_cannot(text):
    assert why_unreadable(minisum.load_tokenizer(MULTILINGUAL_BERT), text) is None
    assert "cannot read" in why_unreadable(minisum.load_tokenizer("google-bert/bert-base-uncased"), text)


def test_bart_base_has_the_loss_of_transformers_and_repairs_text():
    ours, (theirs, tokenizer) = load_checkpoint("facebook/bart-base"), published("facebook/bart-base")
    noised, clean = "The ferry <mask> on Monday.", "The ferry was late again on Monday."
    row = source_row(ours.tokenizer, [ours.tokenizer.encode_masked(noised)], 1024)
    row |= target_row(ours.generation, ours.tokenizer.encode(clean), 1024)
    with torch.no_grad():
        expected = theirs(**tokenizer(noised, text_target=clean, return_tensors="pt")).loss
        loss = bart_loss(ours.model, Batch([row], torch.device("cpu")), len(row["labels"]), 0.0)["loss"]
    assert abs(loss - expected) < 1e-4
    repaired = minisum.load("facebook/bart-base", device="cpu")(noised)
    assert repaired.startswith("The ferry ") and repaired.endswith("on Monday.") and "<mask>" not in repaired


def test_a_folder_with_tokenizer_json_alone_loads(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(locate("facebook/bart-base", TOKENIZER_FILES))
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    sizes = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sizes.items()}
    transformers.BartForConditionalGeneration(transformers.BartConfig(d_model=8, **sizes)).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert not (tmp_path / "merges.txt").exists()
    assert minisum.load(tmp_path).tokenizer.encode("Hello world") == [31414, 232]


def condensed(sentences, limit=100):
    """With a summarizer that keeps the sentences that hold a `!`, or else the first. Also counts what it read."""
    read = []

    def summarize(windows):
        read.extend(sentence for window in windows for sentence in window)
        return [[each for each in window if "!" in each] or window[:1] for window in windows]

    return condense([sentences], len, summarize, limit, 10)[0], read


def test_condensing_keeps_the_opening_and_lets_the_end_through():
    sentences = [f"line {number:03}." for number in range(14)] + ["the news!"]
    result, read = condensed(sentences)
    assert result == [*sentences[:10], "the news!"] and read == sentences[10:]


@pytest.mark.parametrize("count", [300, 3000])
def test_condensing_reads_everything_in_linear_time(count):
    sentences = [f"line {number:04}" for number in range(count)] + ["the news!"]
    result, read = condensed(sentences)
    assert "the news!" in result and sum(map(len, result)) <= 100
    assert set(read) == set(sentences) and len(read) < 1.2 * count


def test_condensing_ends_even_if_summaries_are_no_shorter():
    assert condense([["a" * 60] * 5], len, lambda windows: windows, 100, 10) == [["a" * 60] * 5]


@pytest.mark.parametrize("tokens", [158, 159, 2000])
def test_a_text_of_any_length_reaches_the_model_whole_with_its_end_marker(micro_bart, monkeypatch, tokens):
    model, seen = minisum.load(micro_bart, device="cpu"), []
    encode = model.model.encode
    monkeypatch.setattr(model.model, "encode", lambda ids, *rest: seen.extend(ids.tolist()) or encode(ids, *rest))
    words = [f"{'abcdefg'[n % 7]} {'hijklmnopqr'[n % 11]} {'stuvw'[n % 5]} ;" for n in range(tokens // 4 + 1)]
    text = " ".join(" ".join(words).split()[: tokens - 1]) + " z"
    assert len(model.tokenizer.encode(text)) == tokens
    model.summarize(text, max_length=8)
    assert any(model.tokenizer.encode("z")[0] in ids for ids in seen)
    assert all(len(ids) <= 160 and model.tokenizer.end_id in ids for ids in seen)
    assert (len(seen) == 1) == (tokens == 158)


def test_a_line_with_an_altered_address_is_left_out():
    source = "See https://fen.example/a.html, or write to ito@fen.example."
    summary = (
        "Write to ito@fen.example.\nSee https://fen.example/b.html.\nOr ito@fem.example\nSee https://fen.example/a.html"
    )
    assert without_altered_addresses(summary, source) == "Write to ito@fen.example.\nSee https://fen.example/a.html"


def test_lines_are_made_without_losing_or_splitting_anything():
    assert sentence_lines("It is data.It grew. Dr. Ito said so. ***") == ["It is data.It grew.", "Dr. Ito said so. ***"]
    assert sentence_lines("雨が降った。電車は止まった。") == ["雨が降った。", "電車は止まった。"]
