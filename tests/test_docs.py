"""The examples in the manual work, and its links lead somewhere."""

import json
import re
from pathlib import Path

import pytest

import simulator
from simulator.demo import demo_documents
from simulator.ingest import read_documents
from simulator.scenario.reference import reference
from simulator.scenario.schema import Spec
from simulator.scenario.steps import STEPS
from tests.builders import a_scenario

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ON_THE_DEMO = ("README.md", "recipes.md", "scenarios.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def as_scenario(text):
    """A whole scenario, its spec or its steps; None for any other YAML."""
    value = read_documents(text.encode(), "")[0]
    if isinstance(value, list):
        return a_scenario(*value) if all(STEPS.keys() & each for each in value) else None
    if value.get("kind") == "Scenario":
        return value
    spec = value.get("spec", {}) if value.keys() == {"spec"} else value
    return a_scenario() | {"spec": spec} if spec.keys() & set(Spec.__struct_encode_fields__) else None


EXAMPLES = [
    pytest.param(page, scenario, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, text in enumerate(blocks(page, "yaml"), 1)
    if (scenario := as_scenario(text))
]


@pytest.fixture(scope="module")
def demo():
    return simulator.snapshot_of(demo_documents())


@pytest.mark.parametrize(("page", "document"), EXAMPLES)
def test_an_example_scenario_is_valid_and_runs(demo, page, document):
    scenario = simulator.parse_scenario(document)

    assert len(scenario.steps) == len(document["spec"].get("steps", ()))
    if page.name in ON_THE_DEMO:
        result = simulator.run_scenario(demo, scenario)
        assert [step.step for step in result.steps] == [step.key for step in scenario.steps]
        assert result.not_modelled == []


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    page = ROOT / "docs" / "scenarios.md"
    (tmp_path / "cluster.json").write_text(json.dumps({"kind": "List", "items": demo_documents()}))
    (tmp_path / "scenario.yaml").write_text(blocks(page, "yaml")[0])
    monkeypatch.chdir(tmp_path)

    exec(blocks(page, "python")[0])

    assert "nodes added" in capsys.readouterr().out


def test_the_step_reference_is_up_to_date():
    assert (ROOT / "docs" / "steps.md").read_text() == reference()


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(simulator, name)) for name in simulator.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
