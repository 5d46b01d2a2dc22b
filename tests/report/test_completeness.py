"""What every copy for a ticket must hold."""

from simulator.report.markdown import markdown
from simulator.report.run import run_report
from tests.builders import a_node, an_app, run


def test_a_drain_gives_each_pods_way_and_says_what_it_does_not_know():
    text = markdown(
        run_report(run([a_node("n0"), a_node("n1"), *an_app("web", 1, ["n0"])], {"drain": {"nodes": ["n0"]}}))
    )

    assert "| default/web-0 | n0 | n1 | drain |" in text
    assert "- Destinations are likely, not certain" in text
    assert "### Not modelled\n\n- Nothing was met" in text
