import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import requests

from tests.fixtures.server import environment, serving
from tests.webapp.builders import a_dump, a_scenario

ROOT = Path(__file__).parents[3]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, env=environment())


def copy_of_checkout(folder):
    """As it is now, committed or not."""
    for name in ("simulator", "webapp", "templates", "static"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(source):
    uv("build", "--wheel", source, "--out-dir", source.parent / "dist")
    return next(source.parent.glob("dist/*.whl"))


def git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *command], check=True)
    return f"git+{source.as_uri()}"


def copy_for_the_image(folder):
    """What the Dockerfile copies, of what .dockerignore lets through."""
    let_through = re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text())
    folder.mkdir()
    for line in re.findall(r"(?m)^COPY ([^-].*)", (ROOT / "Dockerfile").read_text()):
        *sources, target = line.split()
        for name in sources:
            assert name in let_through
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, folder / target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, folder / target)
    return folder


def test_the_wheel_that_the_image_builds_has_every_file(tmp_path):
    source = copy_for_the_image(tmp_path / "source")
    packed = set(zipfile.ZipFile(wheel(source)).namelist())

    for folder, prefix in {"simulator": "", "webapp": "", "templates": "webapp/", "static": "webapp/"}.items():
        files = {f"{prefix}{path.relative_to(source)}" for path in (source / folder).rglob("[!.]*.*")}
        assert files and files <= packed


def test_a_copy_installed_from_git_serves_and_runs(tmp_path):
    source, venv = copy_of_checkout(tmp_path / "source"), tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--constraint", ROOT / "requirements.lock", git_url(source))
    shutil.rmtree(source)
    (tmp_path / "dump.json").write_bytes(a_dump())
    (tmp_path / "drain.json").write_text(json.dumps(a_scenario()))

    command = [venv / "bin/whatif", "run", "--snapshot", "dump.json", "--scenario", "drain.json", "-o", "json"]
    offline = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment()))
    with serving(tmp_path, whatif=venv / "bin/whatif") as server:
        api = server.api
        run = api.start_run(api.upload(a_dump()), a_scenario())
        api.wait(run)
        served = api.get(f"{run}result/")
        assets = [path.relative_to(ROOT) for path in (ROOT / "static").rglob("[!.]*.*")]
        pages = [server.sign_in_link, f"{server.url}/sign-in/", *(f"{server.url}/{asset}" for asset in assets)]

        assert {page: requests.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)
    assert offline["evictions"][0]["to"] == "n2"
    assert served | {"seconds": None} == offline | {"seconds": None}
