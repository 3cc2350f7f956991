"""The flags of train.py. Their defaults live with each task's settings, so `--help` needs no torch."""

import argparse
from collections.abc import Sequence

from minisum.cli.command import Parser, run
from minisum.training.tasks import TASKS


def build_parser() -> Parser:
    parser = Parser(
        usage="%(prog)s --task TASK [--data PATH ...] [--valid PATH ...] [--init MODEL] [--out DIR] [options]",
        description="Train a model. The tasks:\n\n" + "\n".join(f"  {name:15}{row[2]}" for name, row in TASKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--task", required=True, choices=TASKS, metavar="TASK", help="one of the above")
    add("--data", nargs="+", metavar="PATH", help="files or folders (default: sample:en; sample:ja is Japanese)")
    add("--valid", nargs="+", metavar="PATH", help="validation documents (default: every tenth of --data)")
    add("--init", metavar="MODEL", help="a hub name, a folder, an earlier run, or none for random weights")
    add("--out", metavar="DIR", help="the run's folder (default: runs/TASK)")
    add("--resume", action="store_true", help="continue the run in --out")
    add("--preview", action="store_true", help="print the first examples as the model sees them; train nothing")
    parser.add_input_flags()

    add = parser.add_argument_group("the model and its training (defaults follow the task and the corpus)").add_argument
    add("--recipe", choices=["default", "paper"], help="paper: the published model and schedule")
    add("--size", choices=["tiny", "small", "base", "large"], help="of random weights")
    add("--layers", type=int, metavar="N", help="keep the encoder's first N layers")
    add("--epochs", type=float, metavar="N", help="passes over the data")
    add("--steps", type=int, metavar="N", help="updates, in place of --epochs")
    add("--batch-size", type=int, metavar="N", help="documents in an update, whatever the hardware")
    add("--lr", type=float, help="the peak learning rate; that of new layers keeps its ratio to it")
    add("--max-tokens", type=int, metavar="N", help="how much the model reads at once")
    add("--max-summary-tokens", type=int, metavar="N", help="where training cuts a summary (abstractive tasks)")
    add("--vocab-size", type=int, metavar="N", help="of a vocabulary that is learned (wordpiece, --init none)")
    add("--noise", metavar="LIST", help="bart-pretrain: any of mask,delete,infill,shuffle,rotate")
    add("--freeze", action="store_true", default=None, help="bert-classify: use BERT as fixed features")
    add("--seed", type=int)
    add("--device", help="cpu, cuda, cuda:1... (default: CUDA where there is one)")
    add("--precision", choices=["fp32", "bf16"], help="default: bf16 where the hardware has it")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="any other setting: dropout=0.2")
    return parser


def train_command(arguments: Sequence[str] | None) -> int:
    flags = vars(build_parser().parse_args(arguments))
    from minisum.training.run import train

    train(**flags)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run(lambda: train_command(arguments))
