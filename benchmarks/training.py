"""Training speed on real, mixed lengths. Every side takes the same updates in turn, with every layer trained."""

from contextlib import nullcontext
from functools import partial

import torch

from benchmarks import peers
from benchmarks.common import (
    BART_BASE,
    BERT_BASE,
    MINILM,
    begin_table,
    in_fresh_process,
    material,
    model_folder,
    parser,
    peak_gigabytes,
    row,
    start_task,
    timed,
)
from minisum.data.batches import batches
from minisum.data.examples import Examples
from minisum.fast.devices import has_bf16
from minisum.fast.memory import keeping_freed_memory
from minisum.fast.training import prepare_for_training
from minisum.training.optimizer import Optimizer
from minisum.training.step import Gradient, rows_of_step
from minisum.training.tasks.starting import freeze_bottom

ATTENTIONS = "sdpa", "eager"  # the peer at its best has the quicker one, no attention dropout, and bf16 if there is any
# name: (task, model, corpus, documents in an update, peer)
CASES = {
    "ext-minilm": ("bertsum-ext", MINILM, "cnn/train", 8, peers.BertSumExt),
    "ext-base": ("bertsum-ext", BERT_BASE, "cnn/train", 4, peers.BertSumExt),
    "seq2seq": ("bert-seq2seq", MINILM, "scitldr/train", 16, peers.BertSeq2Seq),
    "bart": ("bart", BART_BASE, "scitldr/train", 8, peers.Bart),
    "pretrain": ("bert-pretrain", BERT_BASE, "cnn/train", 4, peers.BertPretraining),
}


def prepared_task(name, **flags):
    task, corpus = start_task(name, **flags)
    return task, Examples.of(corpus.training(), task.prepare)


def our_side(task):
    freeze_bottom(task.model, task.settings.frozen_share)
    prepare_for_training(task.model.train(), task.ranks.device, task.settings.compile, 0)
    optimizer, gradient = Optimizer(task.model, task.pretrained_parameters(), task.settings, 1000), Gradient(task)
    return lambda rows, step: (gradient(rows, step), optimizer.update(step))


def their_side(model, task, bf16):
    """With our batches by length, and the fused optimizer."""
    device = task.ranks.device
    optimizer = torch.optim.AdamW(model.to(device).train().parameters(), 1e-5, fused=True)

    def update(rows, step):
        for indices, batch in batches(rows, task.micro_batch_tokens, device):
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                loss = model(batch)
            (loss * len(indices) / len(rows)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return update


@keeping_freed_memory()  # which serves the whole process, and so the peers too
def compare(title, name, folder, peer, steps, warm_steps=1, **flags):
    task, examples = prepared_task(name, init=folder, frozen_share=0, **flags)
    device = task.ranks.device
    sides = {
        "as it comes": their_side(peer(task.model, folder, attention_dropout=0.1), task, bf16=False),
        **{
            attention: their_side(peer(task.model, folder, 0.0, attention), task, bf16=has_bf16(device))
            for attention in ATTENTIONS
        },
        "ours": our_side(task),
    }
    if name in ("bertsum-ext", "bert-seq2seq"):
        sides["default"] = our_side(start_task(name, init=folder, **flags)[0])
    seconds = dict.fromkeys(sides, 0.0)
    for step in range(1, warm_steps + steps + 1):
        rows = rows_of_step(task, examples, step)
        for side, update in sides.items():
            spent, _ = timed(lambda: (update(rows, step), torch.get_device_module(device).synchronize()))  # noqa: B023
            seconds[side] += spent * (step > warm_steps)
    rate = {side: steps * task.settings.batch_size / spent for side, spent in seconds.items()}
    rate["best"] = max(rate[attention] for attention in ATTENTIONS)
    beside = [f"{rate[side]:.2f} ({rate['ours'] / rate[side]:.2f}x)" for side in ("as it comes", "best")]
    row(title, task.precision, rate["ours"], *beside, rate.get("default", ""))


def begin():
    peer = "transformers as it comes", "transformers at its best"
    begin_table("Documents a second", "In", "Ours", *peer, "Half frozen")


def case(title):
    name, model, data, batch_size, peer = CASES[title]
    flags = {"data": material("data", f"{data}.jsonl.gz"), "limit": 200, "batch_size": batch_size}
    return name, model_folder(model), peer, flags | ({"later_windows": 0} if name == "bertsum-ext" else {})


def peak_memory(title, ours):
    """Over two updates, since the first one makes Adam's moments. The peer has no attention dropout."""
    name, folder, peer, flags = case(title)
    task, examples = prepared_task(name, init=folder, frozen_share=0, **flags)
    rows = [rows_of_step(task, examples, step) for step in (1, 2)]
    if ours:
        update = our_side(task)
    else:
        update = their_side(peer(task.model, folder, attention_dropout=0.0), task, has_bf16(task.ranks.device))
        task.checkpoint = None
    with keeping_freed_memory() if ours else nullcontext():
        for step in (1, 2):
            update(rows[step - 1], step)
    return peak_gigabytes()


def making_rows(name, steps):
    """The share of an update that goes to masks or noise, with the task's default model, which is a small one."""
    task, examples = prepared_task(name, data=material("data", "cnn", "train.jsonl.gz"), limit=200)
    update, spent = our_side(task), []
    for step in range(1, steps + 2):
        seconds, rows = timed(partial(rows_of_step, task, examples, step))
        spent.append((seconds, timed(partial(update, rows, step))[0]))
    making, updating = map(sum, zip(*spent[1:]))
    return 100 * making / (making + updating)


def main():
    flags = parser(__doc__, CASES)
    flags.add_argument("--steps", type=int, default=3)
    flags.add_argument("--memory", action="store_true", help="measure that in place of speed")
    flags = flags.parse_args()
    if flags.memory:
        begin_table("Peak GB", "Ours", "transformers at its best")
        for title in flags.only:
            row(title, *(in_fresh_process(peak_memory, title, ours) for ours in (True, False)))
        return
    begin()
    for title in flags.only:
        name, folder, peer, settings = case(title)
        compare(title, name, folder, peer, flags.steps, **settings)
    if "pretrain" in flags.only:
        begin_table("Default model", "Making rows, % of a step", packages=("torch",))
        for name in ("bert-pretrain", "bart-pretrain"):
            row(name, making_rows(name, flags.steps))


if __name__ == "__main__":
    main()
