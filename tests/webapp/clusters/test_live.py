"""Pulls and pushes against a real API server, with the role and the CronJob that we ship."""

import base64
import gzip
import io
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from kubernetes.config import incluster_config

from simulator.errors import InputError
from simulator.ingest import load_snapshot
from simulator.ingest.export import BUILT_IN_KINDS
from simulator.remote import live, live_access
from simulator.remote.controlplane import ControlPlane
from tests.builders import a_budget, a_container, a_node, an_app
from tests.fixtures.server import WHATIF, environment
from tests.webapp.builders import SECRET, a_scenario, a_schedule, created
from webapp.clusters.models import Connection

# pytest-django runs tests with a database apart from the others, which would start the control plane twice.
pytestmark = [pytest.mark.xdist_group("live"), pytest.mark.usefixtures("installation")]
DEPLOY = Path(__file__).parents[3] / "deploy"
ACCOUNTS = "/api/v1/namespaces/kube-whatif/serviceaccounts"


def create(plane, document):
    group = "/apis/" if "/" in document["apiVersion"] else "/api/"
    scope = f"/namespaces/{namespace}" if (namespace := document["metadata"].get("namespace")) else ""
    return plane.call("POST", f"{group}{document['apiVersion']}{scope}/{document['kind'].lower()}s", document)


@pytest.fixture(scope="module")
def cluster():
    binaries = Path(os.environ.get("KUBE_BIN") or Path.home() / ".cache/kube/bin")
    if not (binaries / "kube-apiserver").exists():
        pytest.skip("needs a control plane: set KUBE_BIN (see docs/conformance.md)")
    with ControlPlane(binaries) as plane:
        containers = [a_container(env=[{"name": "PASSWORD", "value": SECRET}])]
        ledger = an_app("ledger", 1, ["n1", "n2", "n3"], containers=containers)
        plane.load([*(a_node(f"n{i}") for i in (1, 2, 3)), *ledger, a_budget("ledger", maxUnavailable=0)])
        shipped = (DEPLOY / "rbac.yaml").read_text()
        partial = shipped.replace("reader", "partial").replace("[poddisruptionbudgets]", "[nothing]")
        for document in [*yaml.safe_load_all(shipped), *list(yaml.safe_load_all(partial))[1:]]:
            create(plane, document)
        plane.call("POST", ACCOUNTS, {"metadata": {"name": "nobody"}})
        expander = {"name": "cluster-autoscaler-priority-expander", "namespace": "kube-system"}
        create(plane, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": expander, "data": {"priorities": "1: [a]"}})
        tokens = {
            name: plane.call("POST", f"{ACCOUNTS}/{name}/token", {"spec": {}})["status"]["token"]
            for name in ("reader", "partial", "nobody")
        }
        ca = (plane.folder / "apiserver.crt").read_text()
        yield SimpleNamespace(plane=plane, server=f"https://127.0.0.1:{plane.port}", ca=ca, tokens=tokens)


def kubeconfig_of(cluster):
    access = {"server": cluster.server, "certificate-authority-data": base64.b64encode(cluster.ca.encode()).decode()}
    return yaml.dump({
        "current-context": "ours",
        "contexts": [{"name": "ours", "context": {"cluster": "ours", "user": "reader"}}],
        "clusters": [{"name": "ours", "cluster": access}],
        "users": [{"name": "reader", "user": {"token": cluster.tokens["reader"]}}],
    })  # fmt: skip


@pytest.fixture
def connect(api, cluster):
    path = f"/api/v1/clusters/{created(api.post('/api/v1/clusters/', {'name': 'prod'}))}/"

    def save(account="reader", **fields):
        by_token = {"kind": "token", "server": cluster.server, "ca": cluster.ca, "token": cluster.tokens[account]}
        response = api.put(f"{path}credentials/", fields if "kind" in fields else by_token | fields)
        assert response.status_code == 200, response.content
        return path

    return save


@pytest.fixture
def pull(api, connect, run_jobs):
    def snapshot(*account, **fields):
        queued = created(api.post(f"{connect(*account, **fields)}pull/"))
        run_jobs()
        return api.get(f"/api/v1/snapshots/{queued}/").json()

    return snapshot


def test_the_shipped_role_gives_a_whole_snapshot_and_the_token_stays_secret(api, cluster, pull):
    snapshot = pull()

    assert (snapshot["error"], snapshot["nodes"], snapshot["pods"], snapshot["counts"]["ConfigMap"]) == (None, 3, 3, 1)
    assert [each[:23] for each in snapshot["warnings"]] == ["Every pod is in default"] and snapshot[
        "kubernetesVersion"
    ].startswith("v1.")
    assert snapshot["createdAt"][:19] <= snapshot["takenAt"][:19] <= snapshot["finishedAt"][:19]
    seen = [list(Connection.objects.values()), api.get("/api/v1/audit/").json(), api.get("/api/v1/clusters/").json()]
    assert cluster.tokens["reader"][-40:] not in str(seen)


def test_the_other_ways_in(cluster, pull, tmp_path, monkeypatch):
    for name, text in {"config": kubeconfig_of(cluster), "token": cluster.tokens["reader"], "ca": cluster.ca}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr("kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION", str(tmp_path / "config"))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.plane.port))

    assert pull(kind="kubeconfig", kubeconfig=kubeconfig_of(cluster))["pods"] == 3
    assert pull(kind="context", context="ours")["pods"] == 3
    assert pull(kind="inCluster")["pods"] == 3
    assert "theirs" in pull(kind="context", context="theirs")["error"]


def test_a_forbidden_kind_is_a_warning_but_forbidden_nodes_are_a_failure(pull):
    assert any("poddisruptionbudgets.policy could not be listed (403" in each for each in pull("partial")["warnings"])
    assert "nodes could not be listed (403 Forbidden). Grant the role" in pull("nobody")["error"]


def test_wrong_credentials_fail_clearly(pull):
    assert "does not accept the credentials" in pull(token="wrong")["error"]
    assert "TLS failed" in pull(kind="token", server=Connection.objects.get().server, token="any")["error"]


def test_a_schedule_pulls_afresh_each_time(api, connect, run_jobs):
    connect()
    path = f"/api/v1/schedules/{a_schedule(api, a_scenario(expect={'maxBlocked': 0}), snapshotSource='fresh')}/"
    for _ in range(2):
        api.post(f"{path}run/")
        run_jobs()

    latest = api.get(path).json()["latest"]
    assert (latest["state"], latest["changes"]) == ("failed", []) and "ledger" in latest["verdict"]
    assert [row["pulled"] for row in api.get("/api/v1/snapshots/").json()["results"]] == [True, True]


def dump_through(cluster, tmp_path, meddle):
    """Pulls in pages of two. `meddle(url)` may answer in the API server's place."""
    credentials = live_access.Credentials(cluster.server, cluster.tokens["reader"], cluster.ca)
    with live_access.client_with(credentials) as client:
        pool, dump = client.rest_client.pool_manager, io.BytesIO()
        real = pool.request
        pool.request = lambda method, url, **options: meddle(url) or real(method, url, **options)
        live.write_dump(client, dump, page_size=2)
    (tmp_path / "dump").write_bytes(dump.getvalue())
    return dump.getvalue(), load_snapshot([tmp_path / "dump"])


def refusal(status):
    return SimpleNamespace(status=status, headers={"Retry-After": "0"}, data=b'{"kind": "Status"}')


def test_pages_survive_throttling_and_an_expired_continue_token(cluster, tmp_path):
    faults = [429, 429, 410]

    def meddle(url):
        return "/pods?" in url and "continue=" in url and faults and refusal(faults.pop(0))

    dump, snapshot = dump_through(cluster, tmp_path, meddle)

    assert faults == [] and dump.count(b'"PodList"') == 2 and dump.count(b'"kind":"Pod"') == 3
    assert snapshot.kinds >= set(BUILT_IN_KINDS) and SECRET.encode() not in dump and b"managedFields" not in dump


@pytest.mark.parametrize("status", [410, 429, 500])
def test_a_lasting_fault_gives_no_snapshot_rather_than_one_without_budgets(cluster, tmp_path, status):
    with pytest.raises(live.RunError, match=f"poddisruptionbudgets.policy could not be listed .{status}"):
        dump_through(cluster, tmp_path, lambda url: "poddisruptionbudgets" in url and refusal(status))


def test_a_pull_past_the_size_limit_stops(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("WHATIF_MAX_DUMP_BYTES", "2000")

    with pytest.raises(InputError, match="more than 2,000 bytes"):
        dump_through(cluster, tmp_path, lambda url: None)


def test_whatif_snapshot_masks_names_and_keeps_the_answer(cluster, tmp_path):
    (tmp_path / "config").write_text(kubeconfig_of(cluster))
    command = [WHATIF, "snapshot", "out.json.gz", "--kubeconfig", "config", "--mask-key", "key.json"]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True)

    assert b"ledger" not in gzip.decompress((tmp_path / "out.json.gz").read_bytes())
    [budget] = load_snapshot([tmp_path / "out.json.gz"]).objects["PodDisruptionBudget"]
    assert budget.key == f"default/{json.loads((tmp_path / 'key.json').read_text())['ledger']}"


def test_the_api_server_accepts_the_shipped_cronjob(cluster):
    path = "/apis/batch/v1/namespaces/kube-whatif/cronjobs?dryRun=All&fieldValidation=Strict"
    job = cluster.plane.call("POST", path, yaml.safe_load((DEPLOY / "cronjob.yaml").read_text()))

    assert job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["serviceAccountName"] in cluster.tokens
