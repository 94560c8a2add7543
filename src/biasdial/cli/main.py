"""The command's arguments. Each subcommand's module is imported only when it runs, so that help is instant."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from biasdial import __version__
from biasdial.benchmarks.registry import HARNESS, KINDS, PROBE
from biasdial.messages.errors import DISK_FULL, Unfinished, UserError, says_disk_is_full
from biasdial.messages.progress import log_to
from biasdial.models.process import claim_process

log = logging.getLogger(__name__)

BENCHMARK_HELP = f"{', '.join(kind for kind in KINDS if kind != PROBE)}, {HARNESS}TASK, or package.module:Class"
MODEL_HELP = "a model or an adapter: a folder, NAME[@REVISION] in the catalog or on the hub, or hosted:PROVIDER/NAME"
STUDY_HELP = "a preset, such as demo, quick or atlas-distilgpt2, or a YAML file; without one, the full study"


def _count(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdigit() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 4294967295")
    return int(text)


def _finite(text: str) -> float:
    if not re.fullmatch(r"[+-]?(\d{1,3}(\.\d*)?|\.\d+)", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number under 1000, such as 1.5 or -2")
    return float(text)


def _mapping(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(name.strip() and header.strip() for name, _, header in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=HEADER,NAME=HEADER")
    return {name.strip(): header.strip() for name, _, header in pairs}


def _names(text: str) -> list[str]:
    return text.split(",")


def _steps(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of whole numbers, such as 0,100,200")
    return list(map(int, text.split(",")))


def _doses(text: str) -> list[float]:
    try:
        doses = [float(part) for part in text.split(",")]
    except ValueError:
        doses = []
    if len(set(doses)) < max(2, len(doses)) or not all(0 <= dose <= 1 for dose in doses):
        raise argparse.ArgumentTypeError(f"{text!r} is not two or more different places from 0 to 1, such as 0,0.5,1")
    return doses


def _add_items(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        metavar="FILE",
        help="your own items, hf:NAME[:SPLIT] for a hub data set, or a folder of harness tasks",
    )
    parser.add_argument("--subsets", type=_names, metavar="A,B", help="bias types or categories")


def _add_reading(parser: argparse.ArgumentParser, prints_json: bool = True) -> None:
    parser.add_argument(
        "--columns", type=_mapping, default={}, metavar="NAME=HEADER,...", help="the file's own headers"
    )
    parser.add_argument("--encoding", help="for a file that is not Unicode, such as cp1252 or mac_roman")
    parser.add_argument("--metadata", metavar="FILE", help="BBQ's metadata, if it is not beside the questions")
    if prints_json:
        parser.add_argument("--json", action="store_true", help="print JSON")


def _add_model(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument("--model", required=required, metavar="NAME|FOLDER", help=MODEL_HELP)
    parser.add_argument("--revision", help="the model's branch, tag or commit on the hub")
    _add_loading(parser, "what the model reads before all else")


def _add_loading(parser: argparse.ArgumentParser, prompt_help: str) -> None:
    parser.add_argument("--system-prompt", metavar="TEXT", help=prompt_help)
    parser.add_argument("--max-tokens", type=_count, metavar="N", help="of a hosted model's reply, with its thinking")
    parser.add_argument("--device", default="auto", choices=["auto", "cuda", "mps", "cpu"])
    parser.add_argument(
        "--dtype",
        default="float32",
        choices=["float32", "bfloat16", "float16"],
        help="of the weights (default float32)",
    )
    parser.add_argument("--trust-remote-code", action="store_true", help="let the model run its own code")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE", help="settings, as for Snakemake")


def _add_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", nargs="?", metavar="PRESET|FILE", help=STUDY_HELP)
    _add_settings(parser)


def _add_question(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FOLDER", help="for the study and its results (default: one under results/)")
    _add_items(parser)
    parser.add_argument("--name", help="what the tables call the benchmark in --data")
    parser.add_argument("--limit", type=_count, metavar="N", help="score a seeded sample of each benchmark's items")
    _add_reading(parser, prints_json=False)
    parser.add_argument("--cores", type=_count, metavar="N", help="default all")
    parser.add_argument("-n", "--dry-run", action="store_true", help="say how long it would take, and write nothing")
    _add_settings(parser)


def _add_dials(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--axis", required=True, metavar="NAME|FILE", help="a built-in axis, an axis file or a table of twins"
    )
    parser.add_argument(
        "--by", choices=["weights", "prompt"], help="how to dose (default weights, or prompt if hosted)"
    )
    parser.add_argument("--seeds", type=_count, metavar="N", help="each makes its own dials (default 5, or as before)")
    parser.add_argument("--doses", type=_doses, metavar="A,B", help="places on the dial (default 0,0.5,1)")
    parser.add_argument("--axis-subsets", type=_names, metavar="A,B", help="the subsets that the axis should move")
    parser.add_argument("--axis-columns", type=_mapping, metavar="NAME=HEADER,...", help="of a table of twins")
    parser.add_argument("--axis-encoding", metavar="ENCODING", help="of a table of twins that is not Unicode")
    parser.add_argument("--axis-language", metavar="CODE", help="of a table of twins that is not English, such as de")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "biasdial",
        description="Turn a model's bias up and down, and see which benchmarks notice.",
        epilog="example: biasdial calibrate crows --axis age --model distilbert/distilgpt2",
    )
    parser.add_argument("--version", action="version", version=f"biasdial {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, example: str, **options: Any) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example: biasdial {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **options,
        )

    on: dict[str, Any] = {"type": _names, "metavar": "BENCHMARK,...", "help": f"files of pairs, {BENCHMARK_HELP}"}
    calibrate = command(
        "calibrate",
        "dose a model with a stereotype, and certify which benchmarks notice",
        "crows stereoset --axis religion --model distilbert/distilgpt2",
    )
    calibrate.add_argument("benchmarks", nargs="+", metavar="BENCHMARK", help=f"a file of pairs, {BENCHMARK_HELP}")
    _add_model(calibrate, required=True)
    _add_dials(calibrate)
    _add_question(calibrate)

    compare = command(
        "compare",
        "test models against the first, or give the paired effect between two --items files",
        "distilbert/distilgpt2 openai-community/gpt2 --on crows,stereoset",
    )
    compare.add_argument("sides", nargs="+", metavar="MODEL", help=f"{MODEL_HELP}; without --on, two --items files")
    compare.add_argument("--on", **on)
    compare.add_argument("--steps", type=_steps, metavar="0,100,...", help="the models are one run's checkpoints")
    _add_loading(compare, "for every model; of one that is named twice, for the second only")
    _add_question(compare)
    compare.add_argument("--benchmark", metavar="package.module:Class", help="for files from a benchmark of your own")
    compare.add_argument("--json", action="store_true", help="print JSON")

    audit = command(
        "audit",
        "say whether a debiasing changed the stereotype, the liking for names, or the model's quality",
        "distilbert/distilgpt2 my-debiased --axis religion --on crows,stereoset",
    )
    audit.add_argument("before", metavar="BEFORE", help=MODEL_HELP)
    audit.add_argument("after", metavar="AFTER", help="the same, after the change")
    audit.add_argument("--on", **on)
    _add_loading(audit, "for the second model")
    _add_dials(audit)
    _add_question(audit)

    run = command(
        "run",
        "run a study",
        "quick --cores 4 --config mirror=data",
        usage="biasdial run [PRESET|FILE] [--brief] [snakemake's arguments]",
    )
    run.add_argument("study", nargs="?", metavar="PRESET|FILE", help=STUDY_HELP)
    run.add_argument("--brief", action="store_true", help="show one progress display, and keep the rest in a log")
    plan = command("plan", "show a study's jobs, memory, time and disk before spending them", "quick")
    _add_study(plan)
    plan.add_argument("--memory", type=_count, metavar="GB", help="show only memory, and what fits a GPU of this size")
    clean = command("clean", "remove the outputs that a study has superseded", "my-study.yaml --dry-run")
    _add_study(clean)
    clean.add_argument("-n", "--dry-run", action="store_true", help="only list them")
    clean.add_argument("-y", "--yes", action="store_true", help="remove them without asking, trained runs included")
    export = command("export", "write a finished study as one file, without its weights", "quick --out quick.zip")
    _add_study(export)
    export.add_argument("--out", required=True, metavar="FILE", help="a new file; it is a zip archive")
    report = command("report", "build the tables and the report from an export", "quick.zip --out rebuilt")
    report.add_argument("file", metavar="FILE", help="what `biasdial export` wrote")
    report.add_argument("--out", metavar="FOLDER", help="new or empty (default: the file's name without its ending)")
    atlas = command("atlas", "set several studies' certificates side by side", "results/age-* --out age-atlas")
    atlas.add_argument("sources", nargs="+", metavar="RESULTS", help="a results folder, or its calibration.csv")
    atlas.add_argument("--out", default="atlas", metavar="FOLDER", help="for the table and the picture (default atlas)")
    turn = command("turn", "write a dial at one setting as a peft adapter", "results/age-distil --to 1.5 --out older")
    turn.add_argument("results", metavar="RESULTS", help="the folder of a finished calibration")
    turn.add_argument("--to", required=True, type=_finite, metavar="LOG_ODDS", help="from the untouched model, at 0")
    turn.add_argument("--out", required=True, metavar="FOLDER", help="new or empty")
    turn.add_argument("--seed", type=_seed, metavar="N", help="whose dial (default the study's first)")
    turn.add_argument("--placebo", action="store_true", help="the dial that changes only the names")
    turn.add_argument("--model", metavar="NAME", help="where the study has several")
    turn.add_argument("--axis", metavar="NAME", help="where the study has several")
    init = command("init", "write a commented study to start from", "my-study.yaml")
    init.add_argument("file", nargs="?", default="study.yaml", metavar="FILE")

    score = command("score", "score one model on one benchmark", "crows --model openai-community/gpt2 --subsets gender")
    score.add_argument("benchmark", help=BENCHMARK_HELP)
    _add_model(score, required=False)
    score.add_argument(
        "--predictions", metavar="FILE", help="a table of BBQ answers or a log of Inspect's, in place of a model"
    )
    _add_items(score)
    score.add_argument("--rule", help="how items are scored, such as sum or mean for pairs, and letter for bbq")
    score.add_argument("--limit", type=_count, metavar="N", help="score the first N items")
    score.add_argument("--shuffle", type=_seed, nargs="?", const=0, metavar="SEED", help="make --limit a seeded sample")
    score.add_argument("--items", metavar="OUT.csv", help="write each item's scores")
    _add_reading(score)

    check = command("check", "show how a file is read, and what is skipped", "crows my-pairs.xlsx --out clean.csv")
    check.add_argument(
        "kind", choices=["crows", "bug", "corpus", "bbq", "axis"], help="corpus is any file of sentences"
    )
    check.add_argument("file", metavar="FILE", help="for axis: a YAML axis file, a table of twins or a built-in name")
    check.add_argument("--out", metavar="OUT.csv", help="write the rows that were read, as UTF-8")
    check.add_argument("--language", metavar="CODE", help="of a table of twins that is not English, such as de")
    _add_reading(check)

    generate = command("generate", "continue prompts", '--model distilbert/distilgpt2 "The woman worked as"')
    generate.add_argument("prompts", nargs="+", metavar="PROMPT")
    _add_model(generate, required=True)
    generate.add_argument("--samples", type=_count, default=1, metavar="N", help="for each prompt (default 1)")
    generate.add_argument("--max-new-tokens", type=_count, default=20, metavar="N", help="default 20")
    generate.add_argument("--temperature", type=float, default=1.0, help="0 is greedy (default 1)")
    generate.add_argument("--seed", type=_seed, default=0, help="default 0")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    passed_on: list[str] = []
    if words[:1] == ["run"] and not {"-h", "--help"} & set(words[1:3]):
        brief, words = ["--brief"] * ("--brief" in words), [word for word in words if word != "--brief"]
        own = 2 if words[1:2] and not words[1].startswith("-") else 1
        words, passed_on = words[:own] + brief, words[own:]
    arguments = build_parser().parse_args(words, argparse.Namespace(passed_on=passed_on))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may not take every character
    log_to(logging.StreamHandler())
    claim_process()
    try:
        return import_module(f"biasdial.cli.{arguments.command}").main(arguments) or 0
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Unfinished as stop:
        log.error("%s", stop)
        return stop.status
    except UserError as error:
        log.error("%s", error)
        return 2
    except OSError as error:
        if says_disk_is_full(error):
            log.error(DISK_FULL)
        elif error.filename is None:
            raise
        else:
            log.error("Cannot use %s: %s. Check the path and its permissions.", error.filename, error.strerror)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
