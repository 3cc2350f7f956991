import random
from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from conftest import save_random_bart

from minisum.data.batches import Batch
from minisum.inference.abstractive import Generator
from minisum.inference.search import BeamSearch, SearchSettings
from minisum.tokenizer import BertWords, WordPiece
from minisum.weights.checkpoint import load_checkpoint

CPU = torch.device("cpu")
# So few pieces that hypotheses often end, repeat themselves and compete.
LETTERS = WordPiece(["[CLS]", "[UNK]", "[SEP]", "[PAD]", "[MASK]", *"abcdefghijklmnopqrs"], BertWords(True, True))


@pytest.fixture(scope="module", params=range(3))
def pair(request, tmp_path_factory):
    """One random BART, in transformers and here."""
    folder = tmp_path_factory.mktemp("bart")
    theirs = save_random_bart(folder, LETTERS, seed=request.param, width=16, deviation=0.35)
    theirs.final_logits_bias[0, LETTERS.end_id] = 1.5
    theirs.save_pretrained(folder)
    return theirs, load_checkpoint(folder)


def random_rows(rng, count):
    sources = [[0, *rng.choices(range(5, 24), k=rng.randint(1, 20)), 2] for _ in range(count)]
    return [{"tokens": ids, "lengths": [len(ids)]} for ids in sources]


def random_settings(rng):
    beams = rng.choice([1, 2, 3, 4])
    return {
        "num_beams": beams,
        "min_length": rng.choice([0, 3, 7]),
        "max_length": rng.choice([8, 13, 20]),
        "no_repeat_ngram_size": rng.choice([0, 1, 2, 3]),
        "forced_bos_token_id": rng.choice([None, 0]),
        "forced_eos_token_id": rng.choice([None, 2]),
        "length_penalty": rng.choice([-1, 0.0, 1.0, 2]) if beams > 1 else 1.0,
        "early_stopping": rng.choice([True, False, "never"]) if beams > 1 else False,
    }


def ours(checkpoint, rows, settings, replay=False):
    search = SearchSettings(decoder_start_token_id=2, eos_token_id=2, **settings)
    return Generator(checkpoint, CPU, replay).generate(rows, search, shrink_minimum=False)


def test_a_batch_gives_the_tokens_that_transformers_gives_each_document_alone(pair):
    theirs, checkpoint = pair
    rng, lengths = random.Random(int(theirs.model.shared.weight[5, 0] * 1e6)), set()
    for _ in range(30):
        rows, settings = random_rows(rng, 3), random_settings(rng)
        theirs.generation_config.update(**settings)
        expected = [theirs.generate(torch.tensor([row["tokens"]]))[0].tolist() for row in rows]
        assert ours(checkpoint, rows, settings) == expected, settings
        lengths.update(map(len, expected))
    assert len(lengths) > 6  # or the cases would all have run into the maximum


def test_the_fixed_shape_search_that_a_gpu_replays_gives_the_same_tokens(pair):
    _, checkpoint = pair
    rng, generator = random.Random(0), Generator(checkpoint, CPU, replay=True)
    for _ in range(2):
        settings = random_settings(rng)
        search = SearchSettings(decoder_start_token_id=2, eos_token_id=2, **settings)
        for count in (5, 1, 8, 2):  # each finds what the one before left in the buffers
            rows = random_rows(rng, count)
            assert generator.generate(rows, search, shrink_minimum=False) == ours(checkpoint, rows, settings)
    assert len(generator.generate.replayed.captured) == 4


def test_a_step_reads_nothing_back_from_the_device(pair):
    """Tensors on the meta device have shapes and no values, so any read or data-dependent shape raises."""
    import copy

    model, meta = copy.deepcopy(pair[1].model).to("meta"), torch.device("meta")
    batch = Batch(random_rows(random.Random(0), 2), meta)
    settings = SearchSettings(
        decoder_start_token_id=2, eos_token_id=2, forced_bos_token_id=0, num_beams=3, no_repeat_ngram_size=3, lines=2
    )
    with torch.no_grad():
        state = BeamSearch(model, model.encode(batch["tokens"], batch.mask()), settings)
        tokens = state.tokens
        state.step()
    assert state.tokens is tokens and tokens.shape == (2, 3, 128)


def test_a_larger_length_penalty_favours_longer_summaries(pair):
    rows = random_rows(random.Random(1), 12)
    short, long = (
        sum(map(len, ours(pair[1], rows, {"num_beams": 4, "max_length": 20, "length_penalty": penalty})))
        for penalty in (0.0, 2.0)
    )
    assert short < long


@pytest.mark.parametrize("lines", [1, 2, 3])
def test_a_fixed_number_of_lines_is_kept_to(pair, lines):
    rows = random_rows(random.Random(0), 8)
    settings = SearchSettings(
        decoder_start_token_id=0, eos_token_id=2, num_beams=4, max_length=24, no_repeat_ngram_size=2
    )
    search = Generator(pair[1], CPU).generate
    assert any(ids.count(0) != lines for ids in search(rows, settings, False)) or lines == 1
    for ids in search(rows, replace(settings, lines=lines), False):
        assert ids.count(0) == lines or (ids.count(0) < lines and len(ids) == 24)
        assert not any(id == 0 and after in (0, 2) for id, after in pairwise(ids))  # no line is empty


def test_with_fixed_lines_a_summary_that_ended_beats_one_that_the_limit_cut(pair, monkeypatch):
    rows = random_rows(random.Random(0), 16)
    settings = SearchSettings(
        decoder_start_token_id=0, eos_token_id=2, forced_eos_token_id=2, num_beams=4, max_length=8, length_penalty=3
    )
    search = Generator(pair[1], CPU).generate

    def cut():
        return {index for index, ids in enumerate(search(rows, replace(settings, lines=1), False)) if len(ids) == 8}

    ours = cut()
    monkeypatch.setattr("minisum.inference.search.CUT_SHORT", 0)
    assert ours < cut()
