"""The main job: import a cluster, build a scenario, watch it run, read the answer."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.browser.actions import (
    add_step,
    assert_accessible,
    fill,
    go,
    press,
    row,
    run,
    set_up,
    start_from,
    step,
    table,
    verdict,
)
from tests.builders import a_node, a_workload, an_app

pytestmark = pytest.mark.xdist_group("journey")  # one server, empty for the first test

NODES = [a_node("node-a", 4), a_node("node-b", 4)]
PODS = [*an_app("web", 1, ["node-a", "node-a", "node-b"]), *an_app("cache", 1.5, ["node-b"])]


def a_file(name, text):
    return {"name": name, "mimeType": "text/yaml", "buffer": text.encode()}


def a_list(name, items):
    return a_file(name, yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": items}))


def test_from_the_first_visit_to_an_answer(visitor, tmp_path):
    page = visitor
    expect(page.locator("#export-command")).to_contain_text("kubectl get")
    assert_accessible(page)

    with (huge := tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(3 * 2**30)
    page.locator("#file").set_input_files(huge)
    press(page, "Import")
    expect(page.get_by_role("alert")).to_contain_text("The server takes at most")

    page.locator("#file").set_input_files([a_file("cut.json", '{"kind": "List", "items": [{"kind"')])
    press(page, "Import")
    expect(verdict(page)).to_contain_text("cut.json")

    page.get_by_role("link", name="Import again").click()
    page.wait_for_load_state()
    page.locator("#file").set_input_files([a_list("nodes.yaml", NODES), a_list("pods.yaml", PODS)])
    press(page, "Import")
    expect(page.locator(".node-map .tile")).to_have_count(2)
    assert_accessible(page)

    go(page, "Ask a question")
    page.get_by_role("link", name="Start from blank").click()
    page.wait_for_load_state()
    release = a_file("release.yaml", yaml.safe_dump(a_workload("api", 2, 1)))
    add_step(page, "Apply manifests").get_by_label("Open a file for manifests").set_input_files(release)
    expect(page.get_by_label("Manifests", exact=True)).not_to_be_empty()
    add_step(page, "Scale up")
    fill(add_step(page, "Drain nodes"), Selector="pool in (")
    press(page, "Move step 3 up")
    expect(step(page, 2)).to_contain_text("Drain nodes")
    press(page, "Save and run")
    expect(step(page, 2).get_by_role("alert")).to_contain_text("as a selector")
    assert_accessible(page)
    fill(step(page, 2), Selector="", Nodes="node-a")
    expect(step(page, 2)).to_contain_text("Matches 1 node in the snapshot: node-a.")

    expect(run(page)).to_contain_text("3 pods evicted and all rescheduled, 1 node added")
    assert row(page, "Node groups, before and after", "general")[:4] == ["general", "2", "3", "1"]
    assert row(page, "Each eviction", "default/web-0")[1:] == ["node-a", "node-b", "drain"]
    assert row(page, "Each eviction", "default/api-")[1:3] == ["node-a", "general-new-001"]
    page.get_by_role("navigation", name="Workloads").get_by_role("link", name="default/api").first.click()
    expect(table(page, "Scores by node")).to_contain_text("node-a")
    expect(table(page, "Failing rules by node")).to_contain_text("Insufficient cpu: 500m short")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Copy as Markdown")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "| default/web | drain | 2 |" in page.evaluate("navigator.clipboard.readText()")


def test_the_builder_by_keyboard_with_pickers_that_follow_the_snapshot(visitor, site):
    page = visitor
    for name in ("east", "west"):
        nodes = [a_node(f"{name}-{i}") for i in range(3)]
        site.api.wait(f"snapshots/{site.api.upload(a_list('', nodes)['buffer'], name=name)}/")
    set_up(page, "Drain some nodes")
    offered, snapshots = page.locator("#known-nodes option").first, page.get_by_label("Snapshot", exact=True)

    for name in ("west", "east"):
        snapshots.select_option(snapshots.locator("option", has_text=name).get_attribute("value"))
        expect(offered).to_have_attribute("value", f"{name}-0")
    page.get_by_label("Nodes", exact=True).focus()
    for keys in ("east-0,", "east-1\n", "mistake\n"):
        page.keyboard.type(keys)
    page.keyboard.press("Backspace")
    expect(step(page, 1)).to_contain_text("Matches 2 nodes in the snapshot: east-0 and east-1.")
    page.get_by_text("Scheduler config", exact=False).first.click()
    start_from(page, "Pack nodes tightly")
    press(page, "Edit as YAML")

    spec = yaml.safe_load(page.get_by_label("The scenario as YAML").input_value())["spec"]
    assert spec["steps"] == [{"drain": {"nodes": ["east-0", "east-1"]}}]
    assert "MostAllocated" in str(spec["schedulerConfig"])
    press(page, "Edit as a form")
    expect(page.get_by_role("button", name="Remove east-1")).to_be_visible()
