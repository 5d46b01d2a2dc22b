"""What a user does, in the page's own words."""

from axe_playwright_python.sync_playwright import Axe

EVERY_RULE = {}
# Contrast is most of axe's work, and pages share their colours, so the tour of every page checks it for all.
BUT_CONTRAST = {"rules": {"color-contrast": {"enabled": False}}}
ONLY_CONTRAST = {"runOnly": ["color-contrast"]}
_RUN_AXE = """([scope, options]) => axe.run(scope, {...options, resultTypes: ["violations"], selectors: false})
    .then((found) => found.violations.map((each) => [each.impact, each.id, each.nodes[0].html]))"""


def assert_accessible(page, rules=BUT_CONTRAST, scope="html"):
    page.evaluate(Axe().axe_script)
    found = page.evaluate(_RUN_AXE, [scope, rules])
    assert [each for each in found if each[0] in ("serious", "critical")] == [], page.url


def go(page, label):
    page.get_by_role("navigation", name="Main").get_by_role("link", name=label, exact=True).click()


def press(scope, label):
    scope.get_by_role("button", name=label, exact=True).click()


def set_up(page, question):
    go(page, "Ask a question")
    page.get_by_role("link", name=f"Set up: {question}").click()
    page.wait_for_load_state()


def step(page, number):
    return page.get_by_role("region", name=f"Step {number}:")


def add_step(page, title):
    count = int(page.locator("[name='spec.steps:count']").input_value())
    page.locator("#step").select_option(label=title)
    press(page, "Add step")
    step(page, count + 1).wait_for()
    page.wait_for_function("() => !document.querySelector('.htmx-settling, .htmx-added')")
    return step(page, count + 1)


def fill(scope, **fields):
    for label, text in fields.items():
        scope.get_by_label(label.replace("_", " "), exact=True).fill(text)


def start_from(scope, choice):
    scope.get_by_role("combobox", name="to start from").first.select_option(label=choice)


def more_options(scope):
    scope.get_by_text("More options").click()


def verdict(page):
    """Waits for the run, and returns its verdict."""
    page.locator(".verdict").wait_for()
    assert_accessible(page)
    return page.locator(".verdict")


def run(page):
    press(page, "Save and run")
    return verdict(page)


def run_now(page, question):
    go(page, "Ask a question")
    press(page, f"Run now: {question}")
    return verdict(page)


def table(page, title):
    return page.get_by_role("group", name=title, exact=True)


def row(page, title, text):
    """The cells of the first row that holds the text."""
    return [
        cell.strip()
        for cell in table(page, title).locator("tbody tr", has_text=text).first.locator("td").all_inner_texts()
    ]
