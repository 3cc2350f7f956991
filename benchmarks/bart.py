"""bart-large-cnn with its own settings, beside transformers and CTranslate2. Each side has a process to itself."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import minisum
from benchmarks.common import (
    BART_LARGE,
    begin_table,
    corpus,
    in_fresh_process,
    model_folder,
    parser,
    peak_gigabytes,
    row,
    timed,
)

SIDES = ("transformers fp32", "CTranslate2 fp32", "CTranslate2 int8", "minisum fp32", "minisum bf16", "minisum int8")


def open_transformers(precision, converted):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder(BART_LARGE))
    model = transformers.BartForConditionalGeneration.from_pretrained(model_folder(BART_LARGE))

    def summarize(texts, batch_size):
        summaries = []
        for start in range(0, len(texts), batch_size):
            inputs = tokenizer(texts[start : start + batch_size], padding=True, return_tensors="pt")
            summaries += tokenizer.batch_decode(model.generate(**inputs), skip_special_tokens=True)
        return summaries

    return summarize


def open_ctranslate2(precision, converted):
    sys.modules["torch"] = sys.modules["transformers"] = None  # its converters would import them, and it needs neither
    import ctranslate2
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(model_folder(BART_LARGE) / "tokenizer.json"))
    kind = {"fp32": "float32", "int8": "int8"}[precision]
    translator = ctranslate2.Translator(converted, compute_type=kind, intra_threads=os.cpu_count())
    search = {"beam_size": 4, "length_penalty": 2, "no_repeat_ngram_size": 3}
    search |= {"min_decoding_length": 55, "max_decoding_length": 140}

    def summarize(texts, batch_size):
        sources = [tokenizer.encode(text).tokens for text in texts]
        results = translator.translate_batch(sources, [["<s>"]] * len(texts), max_batch_size=batch_size, **search)
        return [tokenizer.decode([tokenizer.token_to_id(piece) for piece in each.hypotheses[0]]) for each in results]

    return summarize


def open_minisum(precision, converted):
    model = minisum.load(BART_LARGE, "cpu", precision)
    return lambda texts, batch_size: model.summarize(texts)


def run_side(side, converted, started, singles, texts, batch_sizes):
    system, precision = side.lower().split()
    summarize = globals()[f"open_{system}"](precision, converted)
    summarize(singles[:1], 1)
    result = {"first": time.time() - started}
    result["single"] = fmean(timed(lambda: summarize([text], 1))[0] for text in singles)  # noqa: B023
    result["memory"] = peak_gigabytes()
    runs = {size: timed(lambda: summarize(texts, size)) for size in batch_sizes}  # noqa: B023
    size = min(runs, key=lambda size: runs[size][0])
    return result | {
        "corpus": runs[size][0] / len(texts),
        "batch": size,
        "summaries": runs[size][1],
        "peak": peak_gigabytes(),
    }


def step_beside_floor(text):
    """Milliseconds of a decoder's step, and of reading as many bytes as it must."""
    import torch

    from minisum.inference.search import BeamSearch

    memory = torch.ones(200_000_000)
    bandwidth = memory.nbytes / min(timed(memory.sum)[0] for _ in range(5))
    rows = []
    for precision, weight_bytes in (("fp32", 2), ("int8", 1)):
        generator = minisum.load(BART_LARGE, "cpu", precision)
        model, config = generator.model, generator.model.config
        weights = config.decoder_layers * (6 * config.width + 2 * config.ffn_width) * config.width
        weights += config.vocab_size * config.width
        with torch.inference_mode():
            tokens = torch.tensor([generator.tokenizer.encode(text)])
            encoding, source = timed(lambda: model.encode(tokens, None))  # noqa: B023
            state = BeamSearch(model, source, generator.defaults)
            state.begin([56])
            state.cache.horizon = 40
            step = sorted(timed(state.step)[0] for _ in range(40))[20]
        keys_values = sum(each.nbytes for layer in source.layers for each in layer)
        floors = [1e3 * (weights * weight_bytes + more) / bandwidth for more in (0, keys_values)]
        rows.append([precision, tokens.shape[1], encoding, 1e3 * step, *floors, bandwidth / 1e9])
    return rows


def main():
    flags = parser(__doc__, SIDES)
    flags.add_argument("--singles", type=int, default=4, help="documents that are summarized one at a time")
    flags.add_argument("--documents", type=int, default=32)
    flags.add_argument("--batch-sizes", type=int, nargs="+", default=[4, 16], help="CTranslate2 gets the best of these")
    flags.add_argument("--transformers-batch-sizes", type=int, nargs="+", default=[2, 8])
    flags.add_argument("--converted", help="a folder from ct2-transformers-converter, to save converting again")
    flags.add_argument("--save", type=Path, help="write every side's figures and summaries here, as JSON")
    flags = flags.parse_args()

    tokenizer = minisum.load_tokenizer(BART_LARGE)
    sizes = {each.text.strip(): len(tokenizer.encode(each.text)) + 2 for each in corpus("cnn/valid", 200)}
    fitting = [text for text, size in sizes.items() if 224 <= size <= 1024]
    singles, texts = fitting[: flags.singles], sorted(fitting[: flags.documents], key=sizes.get)
    print(f"Tokens: {[sizes[text] for text in singles]} alone; a mean of {fmean(map(sizes.get, texts)):.0f} together")

    results = {}
    begin_table(
        *("System", "Alone, s", "Corpus, s each", "Batch", "First summary, s", "GB alone", "GB, corpus", "Same text"),
        packages=("torch", "transformers", "ctranslate2"),
    )
    with tempfile.TemporaryDirectory() as scratch:
        converted = flags.converted or f"{scratch}/model"
        if not flags.converted and any("CTranslate2" in side for side in flags.only):
            convert = [sys.executable, "-m", "ctranslate2.converters.transformers", "--output_dir", converted]
            subprocess.run([*convert, "--model", model_folder(BART_LARGE)], check=True)
        for side in filter(flags.only.__contains__, SIDES):  # in this order, since the first is the reference
            batch_sizes = {"t": flags.transformers_batch_sizes, "C": flags.batch_sizes, "m": [8]}[side[0]]
            for file in [*Path(converted).glob("*"), *model_folder(BART_LARGE).glob("*.safetensors")]:
                file.read_bytes()  # so that no side waits for the disk
            results[side] = result = in_fresh_process(
                run_side, side, converted, time.time(), singles, texts, batch_sizes
            )
            reference = next(iter(results.values()))["summaries"]
            same = sum(ours.split() == theirs.split() for ours, theirs in zip(result["summaries"], reference))
            row(side, *(result[key] for key in ("single", "corpus", "batch", "first", "memory", "peak")), same)
            if flags.save:
                flags.save.write_text(json.dumps(results))

    begin_table("", "Source tokens", "Encoder, s", "Step, ms", "Weights, ms", "With keys and values, ms", "GB/s")
    for cells in in_fresh_process(step_beside_floor, max(singles, key=sizes.get)):
        row(*cells)


if __name__ == "__main__":
    main()
