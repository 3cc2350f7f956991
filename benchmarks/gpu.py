"""A GPU beside transformers in bf16 with SDPA. It needs no network and no corpus: the weights are random, the texts
are runs of sample stories with the lengths of news articles, and the output's length is fixed."""

import json
import random
import tempfile
from pathlib import Path

import torch
import transformers

import minisum
from benchmarks import peers, training
from benchmarks.common import begin_table, parser, row, timed
from minisum.data.documents import read_documents
from minisum.tokenizer import WordPiece, train_wordpiece

SEARCH = {"min_length": 81, "max_length": 81, "length_penalty": 2.0}


def write_articles(path, count):
    """Lengths are log-normal round 650 words, as CNN's are."""
    rng, stories = random.Random(0), list(read_documents(["sample:en"]))
    articles = []
    for _ in range(count):
        chosen = rng.sample(stories, min(max(round(rng.lognormvariate(1.6, 0.5)), 1), 20))
        articles.append({"text": "\n\n".join(story.text for story in chosen), "summary": chosen[0].summary})
    path.write_text("".join(json.dumps(article) + "\n" for article in articles))
    return [article["text"] for article in articles]


def save_random_models(folder, texts, small):
    learned = train_wordpiece(texts, 8000, False)
    bart = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1} if small else {}
    bert = {"hidden_size": 48, "num_hidden_layers": 1} if small else {}
    markers = {"pad_token_id": learned.pad_id, "bos_token_id": learned.start_id}
    markers |= dict.fromkeys(("eos_token_id", "forced_eos_token_id", "decoder_start_token_id"), learned.end_id)
    models = {
        "bart": transformers.BartForConditionalGeneration(transformers.BartConfig(**bart, **markers)),
        "bert": transformers.BertModel(transformers.BertConfig(**bert)),
    }
    for name, model in models.items():
        model.save_pretrained(folder / name)
        spare = [f"[unused{number}]" for number in range(len(learned), model.config.vocab_size)]
        WordPiece(learned.pieces + spare, learned.splitter).save(folder / name)


def measure(work, device):
    """The best of three times, after one to warm up, and the peak of the device's memory."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    seconds = min([timed(work)[0] for _ in range(4)][1:])
    return seconds, torch.cuda.max_memory_allocated() / 2**30 if device == "cuda" else 0.0


def generate_with_transformers(folder, texts, device):
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    model = transformers.BartForConditionalGeneration.from_pretrained(folder, dtype=dtype).to(device)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def work():
        inputs = tokenizer(texts, padding=True, truncation=True, max_length=1024, return_tensors="pt").to(device)
        search = SEARCH | {"num_beams": 4, "no_repeat_ngram_size": 3}
        return tokenizer.batch_decode(
            model.generate(inputs["input_ids"], attention_mask=inputs["attention_mask"], **search)
        )

    return measure(work, device)


def generate_with_minisum(folder, texts, device):
    model = minisum.load(folder, device)
    return measure(lambda: model.summarize(texts, beams=4, no_repeat_ngram=3, truncate=True, **SEARCH), device)


def main():
    flags = parser(__doc__)
    flags.add_argument("--rehearse", action="store_true", help="tiny models on the CPU, to check this script")
    small = flags.parse_args().rehearse
    device = "cpu" if small else "cuda"
    torch.backends.cuda.enable_cudnn_sdp(False)  # for the peer too: it plans anew for every length
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        texts = write_articles(folder / "articles.jsonl", 20 if small else 1000)
        save_random_models(folder, texts[:100], small)
        begin_table("BART-large, 4 beams, 80 steps", "Ours, s", "transformers, s", "Ratio", "Ours, GiB", "Theirs, GiB")
        for count in (1, 2 if small else 32):
            theirs, their_memory = generate_with_transformers(folder / "bart", texts[:count], device)
            ours, our_memory = generate_with_minisum(folder / "bart", texts[:count], device)
            row(f"{count} at once", ours, theirs, f"{theirs / ours:.1f}x", our_memory, their_memory)
        training.begin()
        shared = {"data": folder / "articles.jsonl", "device": device, "batch_size": 2 if small else 32}
        shared |= {"compile": not small, "steps": 1 if small else 15, "warm_steps": 1 if small else 5}
        training.compare("BART-large", "bart", folder / "bart", peers.Bart, **shared)
        training.compare("BertSumExt, BERT-base", "bertsum-ext", folder / "bert", peers.BertSumExt, **shared)


if __name__ == "__main__":
    main()
