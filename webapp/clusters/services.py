from __future__ import annotations

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from simulator.errors import InputError
from webapp.accounts.models import User
from webapp.clusters.models import Cluster
from webapp.errors import Conflict, delete_unless_needed
from webapp.text import storable


def cluster_named(name: str, user: User | None) -> Cluster:
    """Made on first use, so that one request is enough to push a snapshot."""
    return Cluster.objects.get_or_create(name=_checked(name), defaults={"created_by": user})[0]


def create_cluster(name: str, user: User | None, description: str = "") -> Cluster:
    return update_cluster(Cluster(created_by=user), name, description)


def update_cluster(cluster: Cluster, name: str, description: str) -> Cluster:
    cluster.name, cluster.description = _checked(name), storable(description)
    try:
        with transaction.atomic():
            cluster.save()
    except IntegrityError:
        raise Conflict(f"There is already a cluster named {cluster.name!r}.") from None
    return cluster


def delete_cluster(cluster: Cluster) -> None:
    delete_unless_needed(cluster)


def _checked(name: str) -> str:
    try:
        return str(Cluster._meta.get_field("name").clean(storable(name.strip()), None))
    except ValidationError as error:
        raise InputError(error.messages[0], subject="cluster", field="name") from None
