"""The demo cluster's pools, namespaces and workloads. CPU is in millicores and memory in MiB."""

# A table row reads best on one line.
# ruff: noqa: E501

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Pool(NamedTuple):
    name: str
    instance_type: str
    size: int
    bounds: tuple[int, int]
    capacity: tuple[int, int]
    allocatable: tuple[int, int]
    max_pods: int
    taint: tuple[str, str] | None = None
    gpus: int = 0
    spot: bool = False
    quiet: int = 0
    """How many of its nodes are left underused."""


class Space(NamedTuple):
    team: str
    mesh: bool = False
    quota: tuple[int, int] | None = None
    """Cores and GiB of requests."""
    default_requests: tuple[int, int] | None = None


Trait = Literal["hard-spread", "soft-spread", "one-per-node", "no-downtime", "amd64", "scratch", "pinned", "one-zone"]


@dataclass(frozen=True, slots=True)
class App:
    namespace: str
    name: str
    replicas: int
    cpu: int
    memory: int
    pool: str = ""
    """The pool it selects. Without one it may run on any untainted node, and a DaemonSet on every node."""
    traits: tuple[Trait, ...] = ()
    kind: str = "Deployment"
    priority: str = "standard"
    hpa_max: int = 0
    budgets: tuple[tuple[str, int | str], ...] = ()
    disk_gib: int = 0
    gpus: int = 0
    state: Literal["Running", "Pending", "Succeeded"] = "Running"


# fmt: off
POOLS = (
    Pool("system",  "m6i.xlarge",  6,  (3, 9),  (4000, 15700),    (3920, 14162),    58,  ("CriticalAddonsOnly", "true")),
    Pool("web",     "c6i.2xlarge", 21, (9, 30), (8000, 15600),    (7910, 14162),    58),
    Pool("general", "m6i.2xlarge", 12, (3, 24), (8000, 31500),    (7910, 29317),    58,  quiet=5),
    Pool("data",    "r6i.2xlarge", 9,  (9, 9),  (8000, 63200),    (7910, 59627),    58,  ("dedicated", "data")),
    Pool("batch",   "m6i.4xlarge", 8,  (0, 20), (16000, 63200),   (15890, 57691),   234, ("spot", "true"), spot=True, quiet=2),
    Pool("gpu",     "g5.48xlarge", 4,  (4, 4),  (192000, 765900), (191450, 723299), 345, ("nvidia.com/gpu", "true"), gpus=8),
)

SPACES = {
    "default":      Space("platform"),
    "kube-system":  Space("platform"),
    "ingress":      Space("platform"),
    "istio-system": Space("platform"),
    "monitoring":   Space("platform"),
    "vault":        Space("security"),
    "tools":        Space("platform", default_requests=(100, 256)),
    "shop":         Space("storefront", mesh=True, quota=(400, 800)),
    "search":       Space("discovery", mesh=True),
    "payments":     Space("payments", mesh=True, quota=(16, 40), default_requests=(250, 256)),
    "accounts":     Space("identity", mesh=True),
    "fulfilment":   Space("logistics"),
    "data":         Space("data-platform"),
    "analytics":    Space("analytics", quota=(200, 800)),
    "ml":           Space("machine-learning"),
}

NODE_CRITICAL, CLUSTER_CRITICAL = "system-node-critical", "system-cluster-critical"
PRIORITIES = {NODE_CRITICAL: 2_000_001_000, CLUSTER_CRITICAL: 2_000_000_000, "revenue": 100_000, "standard": 1000, "batch": 100}

ONE = (("maxUnavailable", 1),)
QUARTER = (("maxUnavailable", "25%"),)
DS, STS = "DaemonSet", "StatefulSet"

# Placed in this order, so the pickiest workloads come first.
APPS = (
    App("kube-system", "aws-node",             0, 50,  64,  kind=DS, priority=NODE_CRITICAL),
    App("kube-system", "kube-proxy",           0, 100, 64,  kind=DS, priority=NODE_CRITICAL),
    App("kube-system", "ebs-csi-node",         0, 30,  120, kind=DS, priority=NODE_CRITICAL),
    App("kube-system", "nvidia-device-plugin", 0, 50,  64,  "gpu", kind=DS, priority=NODE_CRITICAL),
    App("monitoring",  "node-exporter",        0, 50,  64,  kind=DS, priority=NODE_CRITICAL),
    App("monitoring",  "log-shipper",          0, 100, 200, traits=("amd64",), kind=DS, priority=NODE_CRITICAL),

    # One on every system node and none may be down, so a rollout has nowhere to surge.
    App("ingress",      "ingress-nginx",      6, 1000, 1024, "system", ("one-per-node", "no-downtime"), priority="revenue", budgets=ONE),
    App("kube-system",  "coredns",            3, 200,  170,  "system", ("soft-spread",), priority=CLUSTER_CRITICAL, budgets=ONE),
    App("kube-system",  "ebs-csi-controller", 2, 100,  256,  "system", priority=CLUSTER_CRITICAL, budgets=ONE),
    App("kube-system",  "cluster-autoscaler", 1, 200,  600,  "system", priority=CLUSTER_CRITICAL),
    App("kube-system",  "metrics-server",     2, 100,  200,  "system", priority=CLUSTER_CRITICAL, budgets=ONE),
    App("istio-system", "istiod",             3, 500,  2048, "system", ("soft-spread",), priority="revenue", hpa_max=5, budgets=ONE),
    App("monitoring",   "prometheus",         2, 1000, 8192, "system", ("one-per-node",), STS, disk_gib=200, budgets=ONE),
    App("monitoring",   "alertmanager",       3, 100,  256,  "system", kind=STS, disk_gib=2),
    App("monitoring",   "kube-state-metrics", 1, 100,  512,  "system"),

    App("data",   "postgres",      3, 4000, 32768, "data", ("one-per-node",), STS, "revenue", disk_gib=1000, budgets=ONE),
    App("search", "elasticsearch", 6, 3000, 26624, "data", ("one-per-node", "hard-spread"), STS, disk_gib=500, budgets=ONE),
    App("data",   "kafka",         6, 1500, 12032, "data", ("one-per-node", "hard-spread"), STS, disk_gib=750, budgets=ONE),
    App("data",   "redis",         6, 500,  6144,  "data", ("soft-spread",), STS, disk_gib=20, budgets=ONE),
    App("data",   "pgbouncer",     6, 250,  256,   "data", ("soft-spread",), priority="revenue", budgets=QUARTER),

    App("shop",     "checkout",        9,  750, 1024, "web", ("hard-spread",), priority="revenue", hpa_max=36, budgets=(("minAvailable", 6),)),
    App("shop",     "storefront",      60, 400, 640,  "web", ("soft-spread",), priority="revenue", hpa_max=150, budgets=QUARTER),
    App("shop",     "catalog",         48, 300, 512,  "web", ("soft-spread",), hpa_max=96, budgets=QUARTER),
    App("shop",     "cart",            30, 250, 384,  "web", ("soft-spread",), priority="revenue", hpa_max=72, budgets=QUARTER),
    App("shop",     "pricing",         30, 200, 256,  "web", hpa_max=60, budgets=QUARTER),
    App("shop",     "image-resizer",   18, 500, 768,  "web", ("amd64", "scratch"), hpa_max=48),
    App("shop",     "recommendations", 30, 300, 768,  "web", hpa_max=45),
    App("shop",     "reviews",         30, 100, 256,  "web"),
    App("shop",     "mobile-gateway",  36, 200, 320,  "web", ("soft-spread",), hpa_max=72, budgets=QUARTER),
    # Two budgets cover the same pods, which the eviction API refuses whatever they allow.
    App("search",   "query-api",       6,  600, 1024, "web", hpa_max=24, budgets=(("maxUnavailable", 1), ("minAvailable", "50%"))),
    App("search",   "autocomplete",    30, 150, 256,  "web", hpa_max=48),
    App("accounts", "auth",            21, 200, 256,  "web", ("soft-spread",), priority="revenue", hpa_max=48, budgets=QUARTER),
    App("accounts", "profiles",        21, 100, 256,  "web"),

    # Its budget allows no disruption, so it blocks the drain of any node it is on.
    App("payments",   "ledger",          3,  1000, 3072, "", ("hard-spread",), priority="revenue", budgets=(("maxUnavailable", 0),)),
    App("vault",      "vault",           3,  500,  1024, "", ("one-per-node", "hard-spread"), STS, "revenue", disk_gib=10, budgets=ONE),
    App("accounts",   "session-store",   4,  500,  4096, "", ("one-zone",), priority="revenue"),
    App("payments",   "gateway",         12, 500,  1024, "", ("soft-spread",), priority="revenue", hpa_max=24, budgets=QUARTER),
    App("payments",   "fraud-check",     6,  500,  1536, "", ("amd64",), budgets=ONE),
    App("payments",   "tax-calculator",  1,  500,  1024, "", ("amd64",)),
    App("fulfilment", "orders",          24, 250,  768,  "", ("soft-spread",), hpa_max=60, budgets=QUARTER),
    App("fulfilment", "inventory",       18, 200,  640,  "", hpa_max=36, budgets=QUARTER),
    App("fulfilment", "shipping",        15, 150,  384),
    App("fulfilment", "notifications",   24, 100,  256,  hpa_max=60),
    App("fulfilment", "label-printer",   1,  250,  512,  "", ("amd64",)),
    App("search",     "indexer",         6,  400,  2048, "", ("scratch",)),
    App("search",     "crawler",         24, 200,  512,  priority="batch"),
    App("monitoring", "grafana",         1,  250,  512,  "", ("scratch",)),
    App("tools",      "wiki",            2,  0,    0),
    App("tools",      "feature-flags",   3,  0,    0),
    App("tools",      "build-cache",     2,  500,  2048, "", ("pinned", "scratch")),
    App("tools",      "db-migration",    1,  250,  512,  "", ("scratch",), "Pod"),

    App("analytics", "etl-worker",      36, 1000, 3072, "batch", ("scratch",), priority="batch"),
    App("analytics", "event-consumer",  48, 250,  768,  "batch", priority="batch", hpa_max=96),
    App("analytics", "dashboards",      3,  500,  1024, "batch"),
    App("analytics", "backfill",        12, 1500, 4096, "batch", kind="Job", priority="batch"),
    App("analytics", "yearly-export",   1,  2000, 8192, "batch", ("pinned",), "Job", "batch"),
    App("analytics", "nightly-rollup",  4,  2000, 4096, "batch", kind="CronJob", priority="batch", state="Succeeded"),

    # 17 of 32 GPUs are free, but no node has 8.
    App("ml", "fine-tune",   1, 32000, 131072, "gpu", ("pinned",), "Job", gpus=4),
    App("ml", "embeddings",  2, 16000, 65536,  "gpu", gpus=2),
    App("ml", "ranker",      7, 8000,  32768,  "gpu", gpus=1, budgets=ONE),
    App("ml", "train-large", 2, 96000, 524288, "gpu", kind="Job", gpus=8, state="Pending"),

    # A few hundred MiB more than the emptiest data node has left.
    App("analytics", "report-builder", 1, 500, 20480, "data", state="Pending"),
)
# fmt: on

SIDECAR = (100, 128)
