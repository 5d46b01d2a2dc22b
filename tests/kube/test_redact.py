import copy
import json

import pytest

from simulator.kube.redact import redact
from tests.ingest.builders import SECRET, a_container, a_deployment, a_pod, an_object

HOOK = {"exec": {"command": [SECRET]}}


def with_container(**fields):
    return a_pod(containers=[a_container(**fields)])


def annotated(key, value=SECRET):
    return a_pod(meta={"annotations": {key: value}})


HIDING_PLACES = {
    "env": with_container(env=[{"name": "K", "value": SECRET}]),
    "env written as a mapping": with_container(env={"K": SECRET}),
    "command": with_container(command=[SECRET], args=[SECRET]),
    "probes and hooks": with_container(
        livenessProbe=HOOK, readinessProbe=HOOK, startupProbe=HOOK, lifecycle={"preStop": HOOK}
    ),
    "other containers": a_pod(initContainers=[{"args": [SECRET]}], ephemeralContainers=[{"args": [SECRET]}]),
    "template": a_deployment(containers=[a_container(args=[SECRET])]),
    "cron job": an_object("CronJob", "c", spec={"jobTemplate": {"spec": {"template": annotated("a/password")}}}),
    "last output": a_pod(status={"containerStatuses": [{"lastState": {"terminated": {"message": SECRET}}}]}),
    "inline driver": a_pod(volumes=[{"csi": {"volumeAttributes": {"k": SECRET}}}, {"flexVolume": {"options": SECRET}}]),
    "git": a_pod(volumes=[{"gitRepo": {"repository": f"https://me:{SECRET}@git.example"}}]),
    "mount options": an_object("PersistentVolume", "v", spec={"mountOptions": [f"password={SECRET}"]}),
    "class": an_object("StorageClass", "c", parameters={"restuserkey": SECRET}, mountOptions=[SECRET]),
    "managed fields": a_pod(meta={"managedFields": [{"fieldsV1": {SECRET: {}}}]}),
    "last applied": annotated("kubectl.kubernetes.io/last-applied-configuration"),
    "recorded command": annotated("kubernetes.io/change-cause", f"kubectl set env deploy/web K={SECRET}"),
    "key": annotated("example.com/API-Key"),
    "embedded json": annotated("example.com/checks", json.dumps({"k": SECRET})),
    "embedded yaml": annotated("example.com/config", f"a: b\nk: {SECRET}"),
    "address with a login": annotated("example.com/db", f"postgres://me:{SECRET}@db"),
    "secret": an_object("Secret", "s", data={"k": SECRET}, stringData={"k": SECRET}),
    "config map": an_object("ConfigMap", "c", data={"k": SECRET}, binaryData={"k": SECRET}),
}


@pytest.mark.parametrize("document", HIDING_PLACES.values(), ids=list(HIDING_PLACES))
def test_secrets_are_removed(document):
    assert SECRET in json.dumps(document)
    assert SECRET not in json.dumps(redact(copy.deepcopy(document)))


READ_ANNOTATIONS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": ",".join(["token-cache"] * 99),
    "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
    "cluster-autoscaler.kubernetes.io/enable-ds-eviction": "true",
    "capacity.cluster-autoscaler.kubernetes.io/labels": ",".join(["pool=general"] * 99),
    "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "9",
    "cluster.x-k8s.io/owner-name": "workers",
    "machine.openshift.io/machine": "openshift-machine-api/worker-1",
    "kubernetes.io/config.mirror": "0a1b",
    "kubernetes.io/config.source": "file",
    "pv.kubernetes.io/bind-completed": "yes",
    "volume.kubernetes.io/selected-node": "n1",
    "volume.beta.kubernetes.io/storage-class": "fast",
    "storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs,kubernetes.io/gce-pd",
    "storageclass.kubernetes.io/is-default-class": "true",
    "descheduler.alpha.kubernetes.io/evict": "",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": "",
    "karpenter.sh/do-not-disrupt": "true",
    "controller.kubernetes.io/pod-deletion-cost": "-5",
    "deployment.kubernetes.io/revision": "3",
    "scheduler.alpha.kubernetes.io/node-selector": "pool=web",
    "helm.sh/hook": "pre-install",
}
KEPT = {
    "annotations": a_pod(meta={"annotations": READ_ANNOTATIONS}),
    "labels with telling names": a_pod(meta={"labels": {"command": "x", "secret": "y"}}, nodeSelector={"env": "prod"}),
    "references": with_container(env=[{"name": "K", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]),
    "volume identity": an_object("PersistentVolume", "v", spec={"csi": {"driver": "d", "volumeHandle": "h"}}),
    "autoscaler status": an_object("ConfigMap", "cluster-autoscaler-status", data={"status": "a: {b}\nc: d"}),
}


@pytest.mark.parametrize("document", KEPT.values(), ids=list(KEPT))
def test_what_bears_on_answers_is_kept(document):
    assert redact(copy.deepcopy(document)) == document
