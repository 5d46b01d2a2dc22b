"""Runs the product's command line."""

from __future__ import annotations

import io
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

from simulator.kube.meta import Document

Finished = subprocess.CompletedProcess[str]


class ProductError(Exception):
    pass


def command() -> list[str]:
    """$WHATIF, or else the one installed beside this Python."""
    return shlex.split(os.environ.get("WHATIF", "")) or [str(Path(sys.executable).with_name("whatif"))]


def in_a_subprocess(arguments: list[str]) -> Finished:
    try:
        return subprocess.run([*command(), *arguments], capture_output=True, text=True)
    except OSError as error:
        raise ProductError(f"{error}. Install the project, or set WHATIF to its command.") from None


def in_this_process(arguments: list[str]) -> Finished:
    """The console script's own entry point, without the start-up time. One call at a time."""
    main = entry_points(group="console_scripts")["whatif"].load()
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2))
    with patch.object(sys, "argv", ["whatif", *arguments]), redirect_stdout(out), redirect_stderr(err):
        try:
            code = main()
        except SystemExit as stop:
            code = stop.code
    out.seek(0)
    err.seek(0)
    return subprocess.CompletedProcess(arguments, code or 0, out.read(), err.read())


@dataclass(frozen=True, slots=True)
class Product:
    run: Callable[[list[str]], Finished] = in_a_subprocess

    def __call__(self, verb: str, /, *flags: str, **files: Document | Path) -> Document:
        """The JSON answer. Each keyword becomes `--keyword FILE`."""
        arguments = [verb, *flags, "-o", "json"]
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                path = content if isinstance(content, Path) else Path(folder, f"{name}.json")
                if path is not content:
                    path.write_text(json.dumps(content))
                arguments += [f"--{name.replace('_', '-')}", str(path)]
            done = self.run(arguments)
        try:
            answer: Document = json.loads(done.stdout)
        except ValueError:
            raise ProductError(f"exit {done.returncode}, no JSON: {done.stderr.strip()[-300:]}") from None
        return answer
