import pytest

from simulator.errors import InputError
from simulator.kube.decode import build, convert
from simulator.kube.policy import PodDisruptionBudget
from simulator.kube.selectors import LabelSelector, compile_selector, parse_selector
from simulator.kube.taints import Taint, Toleration

LABELS = {"pool": "web", "topology.kubernetes.io/zone": "a", "cores": "8", "blank": ""}
MATCHES = {
    "": True, "pool=web": True, "pool == web": True, "pool=db": False, "pool!=web": False, "absent!=x": True,
    "pool": True, "!pool": False, "!absent": True, "blank=": True, "absent=": False, "pool=web,cores=4": False,
    "topology.kubernetes.io/zone in (b, a),pool": True, "pool notin (web,db)": False, "absent notin (x)": True,
    "cores>7": True, "cores>8": False, "cores<10": True, "pool>1": False, "absent<1": False,
}  # fmt: skip


@pytest.mark.parametrize(("text", "matches"), MATCHES.items())
def test_kubectl_syntax(text, matches):
    selector = parse_selector(text)

    assert selector.matches(LABELS) is matches
    assert parse_selector(str(selector)) == selector


@pytest.mark.parametrize("text", ["pool: web", "=web", "pool in a", "pool in (a", "a=b c=d", "a,,b"])
def test_bad_syntax(text):
    with pytest.raises(InputError, match="kubectl -l"):
        parse_selector(text)


def test_null_selects_nothing_and_empty_everything():
    assert not compile_selector(None).matches({})
    assert compile_selector(LabelSelector()).matches({})


def test_spellings_compile_to_one_value():
    labels = {"matchLabels": {"b": "2", "a": "1"}}
    mixed = {"matchLabels": {"b": "2"}, "matchExpressions": [{"key": "a", "operator": "In", "values": ["1"]}]}

    assert len({compile_selector(convert(written, LabelSelector)) for written in (labels, mixed)}) == 1


@pytest.mark.parametrize(("version", "covers"), [("policy/v1", True), ("policy/v1beta1", False)])
def test_a_budgets_empty_selector_depends_on_its_version(version, covers):
    budget = build(PodDisruptionBudget, {"apiVersion": version, "metadata": {"name": "b"}, "spec": {"selector": {}}})

    assert budget.selector.matches(LABELS) is covers


TOLERATIONS = {
    "everything": (Toleration(operator="Exists"), True),
    "same value": (Toleration("gpu", value="a100"), True),
    "no value": (Toleration("gpu"), False),
    "other key": (Toleration("spot", "Exists"), False),
    "other effect": (Toleration("gpu", "Exists", effect="NoExecute"), False),
}


@pytest.mark.parametrize(("toleration", "tolerates"), TOLERATIONS.values(), ids=list(TOLERATIONS))
def test_tolerations(toleration, tolerates):
    assert toleration.tolerates(Taint("gpu", "NoSchedule", "a100")) is tolerates
