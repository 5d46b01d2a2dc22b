"""The command itself, and its exit codes."""

from __future__ import annotations

import io
import os
import sys
import traceback

import typer

from simulator.errors import InputError, RunError

EXPECTATION_FAILED, BAD_INPUT, RUN_FAILED = 1, 2, 3

app = typer.Typer(
    name="whatif",
    help="What-if answers for a Kubernetes cluster, from a snapshot of it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may hold what the locale's encoding cannot
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except (InputError, RunError) as error:
        print(f"whatif: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else RUN_FAILED)
    except Exception as error:  # a crash must not look like exit 1, a failed expectation
        if os.environ.get("WHATIF_TRACEBACK"):
            traceback.print_exc()
        said = f"{type(error).__name__}: {error}".removesuffix(": ").rstrip(".")
        print(f"whatif: the run failed with {said}. Set WHATIF_TRACEBACK=1 to see where.", file=sys.stderr)
        sys.exit(RUN_FAILED)
