"""Runs the commands of docs/operations.md as they are written, minus what needs a Docker engine."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.fixtures.server import environment

MANUAL = Path(__file__).parents[3] / "docs/operations.md"


def follow_the_manual(heading, folder, data_dir, database_url):
    if not shutil.which(program := "pg_dump" if database_url else "sqlite3"):
        pytest.skip(f"{program} is not installed")
    section = MANUAL.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    script, with_compose = re.findall(r"(?s)```sh\n(.*?)```", section)
    if database_url:
        data_dir.mkdir(exist_ok=True)  # the volume
        script = re.sub(r"docker compose (down|up) .*|docker compose (exec|run) .*?-T \w+ ", "", with_compose)
        script = script.replace("/data ", '"$WHATIF_DATA_DIR" ').replace("--dbname whatif", '--dbname "$URL"')
    assert "docker" not in script
    variables = environment(WHATIF_DATA_DIR=str(data_dir), URL=database_url or "")
    as_documented = 'tar() { command tar "$@" || [ $? = 1 ]; }\n'  # Beat is at work meanwhile.
    subprocess.run(["bash", "-ec", as_documented + script], cwd=folder, env=variables, check=True)
