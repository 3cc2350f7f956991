import math

import pytest
import torch
import transformers

import minisum
from minisum.data.batches import Batch, group_by_length
from minisum.data.ids import pack
from minisum.data.windows import bertsum_windows
from minisum.models.attention import attend
from minisum.models.bert import Bert, BertConfig
from minisum.models.bertsum import BertSumConfig, BertSumExt, interval_segments, sentence_membership
from minisum.models.cache import BeamCache, recent_tokens
from minisum.models.seq2seq import BertSeq2Seq, Seq2SeqConfig, matching_run
from minisum.models.transformer import sinusoids
from minisum.text.cues import CUES, cues
from minisum.text.oracle import overlaps
from minisum.weights.checkpoint import load_checkpoint
from minisum.weights.hub import locate

CPU = torch.device("cpu")
TEXTS = ["The ferry to Orlwick was late again on Monday, and nobody could say why.", "Rain fell."]


def small_bert():
    torch.manual_seed(0)
    return Bert(BertConfig(vocab_size=700, width=16, layers=2, heads=2, ffn_width=32, positions=64))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("length", [5, 20])
def test_attention_equals_its_formula(causal, length):
    q, k, v = torch.randn(3, 2, 4, length, 8, generator=torch.Generator().manual_seed(0))
    padding = torch.arange(length) < torch.tensor([3, length])[:, None, None]
    mask = torch.ones(1, length, length).tril().bool() if causal else padding
    expected = (q @ k.mT / math.sqrt(8)).masked_fill(~mask[:, None], -math.inf).softmax(-1) @ v
    torch.testing.assert_close(attend(q, k, v, None if causal else mask, causal, 0.0), expected)


def test_sinusoids_by_hand():
    expected = [math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]
    assert sinusoids(torch.tensor([3]), 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-multilingual-cased",
    ],
)
def test_published_hidden_states_equal_those_of_transformers(name):
    ours = minisum.load(name, device="cpu").features(TEXTS)
    folder = locate(name, minisum.tokenizer.TOKENIZER_FILES, weights=True)
    tokenizer, model = (kind.from_pretrained(folder) for kind in (transformers.AutoTokenizer, transformers.AutoModel))
    for text, states in zip(TEXTS, ours):
        with torch.no_grad():
            expected = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        assert (states - expected).abs().max() < 1e-4


def test_published_pretraining_heads_equal_those_of_transformers():
    folder = locate("google-bert/bert-base-uncased", minisum.tokenizer.TOKENIZER_FILES, weights=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer("The capital of France is [MASK].", "It lies on the Seine.", return_tensors="pt")
    ours = load_checkpoint(folder).model
    with torch.no_grad():
        expected = transformers.BertForPreTraining.from_pretrained(folder)(**inputs)
        hidden = ours.bert(inputs["input_ids"], inputs["token_type_ids"])
        assert (ours.word_logits(hidden) - expected.prediction_logits).abs().max() < 1e-4
        assert (ours.pair_logits(hidden) - expected.seq_relationship_logits).abs().max() < 1e-4


def test_sentences_get_markers_and_alternating_segments(vocabulary):
    start, end = vocabulary.start_id, vocabulary.end_id
    (first_run, first), (_, second) = bertsum_windows(
        vocabulary, [[10, 11], [12], [13], [14, 15]], list(range(4 * CUES)), 10
    )
    assert first["tokens"] == [start, 10, 11, end, start, 12, end, start, 13, end]
    assert (first_run, first["first"], second["first"]) == (slice(0, 3), [0], [3])
    assert second["cues"] == list(range(3 * CUES, 4 * CUES))
    segments = interval_segments(sentence_membership(torch.tensor([[*first["lengths"], 0]]), 11))
    assert segments.tolist() == [[0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0]]


def test_cues_by_hand():
    first, second = cues([["the", "mayor", "quit", "today"], ["the", "mayor"]])[:CUES], cues([["a"], ["a", "b"]])[CUES:]
    # Half its words and one pair recur, all first seen here; only "mayor" is long enough to weigh: ln 2 / 4 / 1.5.
    assert first == [100, 0, 0, 15, 30, 50, 0, 50, 25, 12]
    assert second == [0, 15, 50, 15, 15, 50, 50, 0, 0, 0]


def test_overlaps_by_hand():
    # Three words and one pair of ten; a sentence of two words counts as eight.
    assert overlaps([list("abxcyyyyyy"), list("ab"), []], list("abc")) == [4 / 20, 3 / 16, 0]


def test_packing_and_grouping_keep_every_item():
    assert list(pack([3, 3, 9, 1, 5], 6)) == [slice(0, 2), slice(2, 3), slice(3, 5)]
    assert list(group_by_length([10, 100, 98, 99, 11], 200, 0.15)) == [[1, 3], [2], [4, 0]]


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_padding_changes_no_sentence_score(vocabulary, pooling, dtype):
    config = BertSumConfig(width=16, heads=2, ffn_width=32, pooling=pooling)
    model = BertSumExt(small_bert(), config).eval().to(dtype)
    torch.nn.init.normal_(model.score.weight, std=0.3)
    rows = [
        next(bertsum_windows(vocabulary, each, list(range(len(each) * CUES)), 64))[1]
        for each in ([[20, 21], [22]], [[23] * 9, [24], [25, 26]])
    ]

    def score(rows):
        batch = Batch(rows, CPU)
        return model(batch["tokens"], batch["lengths"], batch["cues"], batch["first"], batch.mask())

    assert score(rows).isfinite().all()
    torch.testing.assert_close(
        score(rows)[0, :2], score(rows[:1])[0], atol=1e-5 if dtype == torch.float32 else 0.02, rtol=0
    )


def test_new_positions_leave_the_old_ones_alone():
    bert, tokens = small_bert().eval(), torch.arange(60)[None]
    before = bert(tokens)
    bert.extend_positions(100)
    assert torch.equal(bert(tokens), before)
    assert bert(torch.arange(100)[None]).shape == (1, 100, 16)
    assert not torch.equal(bert.position_embedding.weight[70], bert.position_embedding.weight[71])


def small_seq2seq(copy):
    config = Seq2SeqConfig(width=16, layers=2, heads=2, ffn_width=32, rows=30, copy=copy, mark_sentences=True)
    config.copy_context = 3
    model = BertSeq2Seq(small_bert(), config)
    model.set_pieces([1, *range(2, 31)])
    return model.eval()


@pytest.mark.parametrize("kind", ["bart", "copying", "plain"])
@torch.no_grad()
def test_cached_decoding_equals_the_full_pass_however_beams_are_reordered(kind, micro_bart):
    model = load_checkpoint(micro_bart).model if kind == "bart" else small_seq2seq(kind == "copying")
    torch.manual_seed(0)
    mask = torch.arange(9) < torch.tensor([[9], [6]])
    source = model.encode(torch.randint(5, 8, (2, 9)), mask, torch.tensor([[4, 5], [6, 0]]))
    cache, history = BeamCache(source, len(model.decoder), beams=3, steps=6), torch.zeros(2, 3, 0, dtype=torch.long)
    for _ in range(6):
        history = torch.cat([history, torch.randint(5, 8, (2, 3, 1))], dim=2)
        cached = model.next_log_probs(history[..., -1], source, cache)
        for beam in range(3):
            torch.testing.assert_close(cached[:, beam], model.next_log_probs(history[:, beam], source)[:, -1])
        parents = torch.randint(3, (2, 3))
        cache.follow(parents)
        history = history.take_along_dim(parents[..., None], dim=1)


@pytest.mark.parametrize("kind", ["bart", "copying", "plain"])
@torch.no_grad()
def test_a_padded_batch_gives_chances_in_fp16(kind, micro_bart):
    model = (load_checkpoint(micro_bart).model if kind == "bart" else small_seq2seq(kind == "copying")).half()
    mask = torch.arange(9) < torch.tensor([[9], [6]])
    source = model.encode(torch.full((2, 9), 7), mask, torch.tensor([[4, 5], [6, 0]]))
    totals = model.next_log_probs(torch.full((2, 3), 8), source).exp().sum(dim=2)
    assert ((totals > 0.9) & (totals < 1.01)).all()


@pytest.mark.parametrize(("written", "next"), [([2, 10, 12], 500), ([2, 11, 12], 501)])
def test_a_copied_phrase_goes_on_where_most_of_it_matches(written, next):
    model = small_seq2seq(copy=True)
    source = model.encode(torch.tensor([[3, 10, 12, 500, 11, 12, 501]]), None, torch.tensor([[7]]))
    probs = model.next_log_probs(torch.tensor([written]), source).exp()[0, -1]
    assert probs[next] > 3 * probs[1001 - next]


def test_copying_reaches_a_piece_that_has_no_row_and_never_the_unknown_one():
    model = small_seq2seq(copy=True)
    source = model.encode(torch.tensor([[2, 500, 1, 3]]), None, torch.tensor([[4]]))
    probs = model.next_log_probs(torch.tensor([[2]]), source).exp()[0, 0]
    assert probs[500] > 0.01 and probs[501] == probs[1] < 1e-30
    assert 0.9 < probs.sum() <= 1


def test_a_matching_run_by_hand():
    rain, fell, and_, snow, hard = range(5)
    source, written = torch.tensor([[rain, fell, and_, snow, fell, hard]]), torch.tensor([[snow, fell]])
    recent = recent_tokens(written, None)
    assert matching_run(recent, source, longest=4)[0].tolist() == [[0, 0, 0, 0, 1, 0], [0, 0, 1, 0, 0, 2]]
    assert matching_run(recent, source, longest=1)[0, 1].tolist() == [0, 0, 1, 0, 0, 1]


def test_a_new_decoder_does_not_start_by_echoing_its_input():
    torch.manual_seed(0)
    bert = Bert(BertConfig(vocab_size=300, width=256, layers=1, heads=2, ffn_width=32))
    model = BertSeq2Seq(bert, Seq2SeqConfig(width=256, layers=1, ffn_width=32, rows=300, copy=False)).eval()
    model.set_pieces(list(range(300)))
    tokens = torch.randperm(299)[None, :100] + 1
    guesses = model.next_log_probs(tokens, model.encode(tokens, None)).argmax(dim=2)
    assert (guesses == tokens).sum() < 10


@pytest.mark.parametrize(("width", "deviation"), [(192, 0.04), (768, 0.02), (1024, 0.02)])
def test_only_a_stack_narrower_than_the_papers_starts_with_larger_weights(width, deviation):
    bert = Bert(BertConfig(vocab_size=10, width=width, layers=1, heads=2, ffn_width=512))
    assert bert.blocks[0].ffn_out.weight.std().item() == pytest.approx(deviation, rel=0.02)
