import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "minisum" / "data" / "sample"


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="session")
def material():
    """The folder of real corpora and reference files, which is not part of the project."""
    if "MINISUM_MATERIAL" not in os.environ:
        pytest.skip("set MINISUM_MATERIAL to a folder with data/ and reference/ (see docs/performance.md)")
    return Path(os.environ["MINISUM_MATERIAL"])


@pytest.fixture(scope="session")
def stories():
    return read_jsonl(SAMPLE / "en.jsonl")


@pytest.fixture(scope="session")
def vocabulary(stories):
    from minisum.tokenizer import train_wordpiece

    return train_wordpiece((story["text"] + " " + story["summary"] for story in stories), 600, False)


@pytest.fixture(scope="session")
def micro_bert(tmp_path_factory, vocabulary):
    """A BERT of random weights, as transformers saves one."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.BertConfig(vocab_size=len(vocabulary), max_position_embeddings=128, **sizes)
    folder = tmp_path_factory.mktemp("micro-bert")
    transformers.BertForPreTraining(config).save_pretrained(folder)
    vocabulary.save(folder)
    return folder


def save_random_bart(folder, tokenizer, seed=0, width=32, deviation=0.02, positions=160):
    import torch
    import transformers

    torch.manual_seed(seed)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 2 * width}
    config = transformers.BartConfig(
        vocab_size=len(tokenizer),
        d_model=width,
        max_position_embeddings=positions,
        init_std=deviation,
        pad_token_id=tokenizer.pad_id,
        bos_token_id=tokenizer.start_id,
        eos_token_id=tokenizer.end_id,
        decoder_start_token_id=tokenizer.end_id,
        forced_eos_token_id=tokenizer.end_id,
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sizes.items()},
    )
    model = transformers.BartForConditionalGeneration(config).eval()
    model.save_pretrained(folder)
    tokenizer.save(folder)
    return model


@pytest.fixture(scope="session")
def micro_bart(tmp_path_factory, vocabulary):
    folder = tmp_path_factory.mktemp("micro-bart")
    save_random_bart(folder, vocabulary)
    return folder


@pytest.fixture(scope="session")
def extractive_run(tmp_path_factory, micro_bert):
    import minisum

    return minisum.train(task="bertsum-ext", init=micro_bert, steps=4, out=tmp_path_factory.mktemp("runs") / "ext")


@pytest.fixture(scope="session")
def bart_large_cnn():
    import minisum

    return minisum.load("facebook/bart-large-cnn", device="cpu")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    def refused(self, *words):
        """Whether the command ended as a user's mistake should: status 2, and one line that holds these words."""
        last = self.err.splitlines()[-1]
        return self.status == 2 and last.startswith("error:") and all(word in last for word in words)


@pytest.fixture
def commands(capsys, tmp_path, monkeypatch):
    """Run train.py or sample.py in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(main):
        def run(*arguments):
            capsys.readouterr()
            status = main([str(argument) for argument in arguments])
            return Outcome(status, *capsys.readouterr())

        return run

    return command


@pytest.fixture
def train(commands):
    from minisum.cli.train import main

    return commands(main)


@pytest.fixture
def sample(commands):
    from minisum.cli.sample import main

    return commands(main)
