"""sample.py: read documents, give each its result, and write records, scores or a page."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import fields
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from minisum.cli.command import Parser, run
from minisum.cli.output import open_output, refuse_overwrite
from minisum.cli.scores import Scores
from minisum.data.documents import Document, ReadOptions, input_path, read_documents
from minisum.data.formats import is_pipe
from minisum.inference.loading import load
from minisum.inference.predictor import NO_TEXT, Options, Result
from minisum.messages import UserError, notice, progress
from minisum.report.pages import summaries_page
from minisum.weights.files import write_text

MOST_COUNTED = 20_000  # a couple of seconds of reading
CHOOSE_A_MODEL = (
    "name a model with --ckpt: facebook/bart-large-cnn (English; a 1.6 GB download), "
    "a run of train.py such as runs/bertsum-ext, or lead (the first sentences, in any language)"
)


def build_parser() -> Parser:
    parser = Parser(
        usage="%(prog)s --ckpt MODEL [INPUT ...] [--text TEXT] [options]",
        description="Summarize documents; or fill masks, repair or label them, if that is what the model does.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "inputs", nargs="*", metavar="INPUT", help="text, .jsonl, .json, .csv, .tsv, .parquet, a folder, or - for stdin"
    )
    add("--ckpt", metavar="MODEL", help="a run, a hub name, a model's folder, lead or oracle")
    add("--text", help="the document itself, in place of INPUT")
    add("--text-b", metavar="TEXT", help="the second text of a pair, for BERT")
    add("--device", help="cpu, cuda, cuda:1... (default: CUDA where there is one)")
    add("--precision", choices=["fp32", "bf16", "int8"], help="default: fp32 on a CPU, bf16 on a GPU")
    parser.add_input_flags()

    add = parser.add_argument_group("the summary (defaults come from the model)").add_argument
    add("--sentences", type=int, metavar="N", help="extractive: how many to pick")
    add("--beams", type=int, metavar="K", help="abstractive: hypotheses kept at each step; 1 is greedy")
    add("--min-length", type=int, metavar="TOKENS", help="by default at most a quarter of the source")
    add("--max-length", type=int, metavar="TOKENS", help="both lengths count the start and end markers")
    add("--length-penalty", type=float, metavar="X", help="larger favours longer summaries; needs 2 beams or more")
    add("--no-repeat-ngram", type=int, metavar="N", help="never write the same N tokens twice; 0 allows it")
    add("--truncate", action="store_true", help="read only what fits the model at once, as the papers do")

    add = parser.add_argument_group("output").add_argument
    add("--format", choices=["text", "jsonl", "csv"], help="default: text for one document, jsonl for several")
    add("--out", type=Path, metavar="FILE", help="write to a .jsonl, .csv, .tsv or .txt file, as results come")
    add("--resume", action="store_true", help="continue --out")
    add("--score", action="store_true", help="print ROUGE against the input's summaries, beside lead and oracle")
    add("--compare", action="append", default=[], metavar="FILE", help="add another system's records to --score")
    add("--html", type=Path, metavar="FILE", help="write a page of the documents, shaded by score")
    return parser


def check_flags(flags: argparse.Namespace) -> None:
    if not flags.ckpt:
        raise UserError(CHOOSE_A_MODEL)
    if flags.text is not None and flags.inputs:
        raise UserError("give --text or input files, not both")
    if flags.text_b is not None and flags.text is None:
        raise UserError("--text-b goes with --text; in a file, the second text is the column text_b")
    if flags.text is None and not flags.inputs:
        if sys.stdin is None or sys.stdin.isatty():
            raise UserError("there is nothing to read: name a file, give --text, or pipe text in")
        flags.inputs = ["-"]
    flags.score |= bool(flags.compare)
    if flags.resume and (flags.score or flags.html):
        raise UserError("--score and --html need every document in one run; finish --out first, then use --compare")
    if flags.html:
        refuse_overwrite(flags.html, flags.inputs)
        if flags.out and flags.out.resolve() == flags.html.resolve():
            raise UserError("--out and --html name one file; give each its own")
        flags.html.parent.mkdir(parents=True, exist_ok=True)


def read_input(flags: argparse.Namespace) -> Iterator[Document]:
    if flags.text is not None:
        return iter([Document("text", flags.text, text_b=flags.text_b)])
    options = ReadOptions(flags.text_field or (), flags.summary_field or (), flags.encoding, flags.limit)
    return read_documents(flags.inputs, options)


def count_input(flags: argparse.Namespace) -> int | None:
    """How many documents are coming, so that a slow job can say when it will end. A pipe cannot be read twice."""
    if not any(is_pipe(input_path(name)) for name in flags.inputs):
        with suppress(UserError), redirect_stderr(StringIO()):  # the real pass will say it
            count = sum(1 for _ in islice(read_input(flags), MOST_COUNTED))
            return count if count < MOST_COUNTED else None
    return None


def sample_command(arguments: Sequence[str] | None) -> int:
    flags = build_parser().parse_intermixed_args(arguments)
    check_flags(flags)
    documents = read_input(flags)
    first = list(islice(documents, 2))  # so that a fault in the input is found before the model is loaded
    alone = len(first) == 1
    if alone and (first[0].error or not first[0].text.strip()):
        raise UserError(first[0].error or f"{NO_TEXT}; give a document to summarize")
    if flags.score and not any(document.summary for document in first):
        first += islice(documents, 100)
        if not any(document.summary for document in first):
            raise UserError("--score needs reference summaries; give records that have one, or --summary-field")
    options = Options(**{option.name: getattr(flags, option.name) for option in fields(Options)})
    format = flags.format or (None if flags.out else "text" if alone else "jsonl")
    in_records = format != "text" and not (flags.out and not format and flags.out.suffix.lower() in (".txt", ".md"))
    writes = flags.out or flags.format or not flags.score

    with open_output(flags.out, format, flags.inputs, flags.resume) as output:
        model = load(flags.ckpt, flags.device, flags.precision, flags.mecab_dict)
        model.check(options)
        scores = Scores(model, options, flags.compare) if flags.score else None
        shown, failed = [], 0
        results: Iterable[tuple[Document, Result]] = model.stream(output.pending(chain(first, documents)), options)
        if not alone and (flags.out or not writes or not sys.stdout.isatty()):
            total = count_input(flags) if model.tokenizer else None  # with no model, counting is much of the work
            # Results come a chunk at a time. Drawn after a chunk's first, the bar would promise hours too many.
            done = output.records
            results = progress(results, total=total, initial=done, miniters=model.chunk, unit="doc", smoothing=0)
        for document, result in results:
            if alone and result.error:
                raise UserError(result.error)
            failed += bool(result.error)
            if writes:
                output.write(document, result.text, result.notes, result.error, model.output)
            if not (writes and in_records):
                for remark in filter(None, [*(result.notes if writes else ()), result.error]):
                    notice(f"Note: {remark}" if alone else f"{document.id}: {remark.removeprefix(f'{document.id}: ')}")
            if scores:
                scores.add(document, result)
            if flags.html:
                shown.append(result.shown(document))

    if flags.html:
        write_text(flags.html, summaries_page(f"Summaries by {flags.ckpt}", shown))
    if scores:
        print(scores.table(), file=sys.stderr if flags.format and not flags.out else sys.stdout)
    if failed:
        notice(f"{failed:,} record(s) failed; each is marked with its cause.")
    return 1 if failed else 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run(lambda: sample_command(arguments))
