"""The `earkit` command's arguments. Nothing heavy is imported until they have been parsed."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import earkit
from earkit.errors import EarkitError
from earkit.limits import FILTER_SIGNATURES


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="earkit", description="Ear biometrics. Results are printed as JSON Lines.")
    parser.add_argument("--version", action="version", version=earkit.__version__)
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")

    def add_verb(name: str, summary: str) -> argparse.ArgumentParser:
        verb = verbs.add_parser(name, help=summary, description=summary)
        verb.add_argument("--model", metavar="DIR", help="an exported model (default: the shipped one)")
        return verb

    detect = add_verb("detect", "Find the ears in photos.")
    detect.add_argument("paths", nargs="+", metavar="PATH", help="a photo, or a folder to search for photos")
    detect.add_argument(
        "--filter",
        choices=list(FILTER_SIGNATURES),
        default="context",
        help="how to decide what is an ear: by its context (default), by the paper's Algorithm 1, or by its score",
    )
    detect.add_argument("--draw", type=Path, metavar="DIR", help="write each photo with its boxes here")
    detect.add_argument("--crops", type=Path, metavar="DIR", help="write each ear here")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if every input was read, 1 if any failed, and 2 for wrong usage."""
    arguments = _parser().parse_args(argv)
    from earkit import commands

    try:
        return int(not commands.VERBS[arguments.verb](arguments))
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (EarkitError, OSError) as error:
        print(f"earkit: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
