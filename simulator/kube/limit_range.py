"""LimitRanges: the defaults they fill in and the bounds they hold a pod to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from simulator.kube.meta import Document
from simulator.kube.podspec import PodSpec
from simulator.kube.policy import Limit, LimitRange
from simulator.kube.quantity import write_milli
from simulator.kube.requests import Milli, pod_limits, pod_requests


def fill_defaults(containers: list[Document], ranges: Sequence[LimitRange]) -> None:
    for limit in (limit for each in ranges for limit in each.spec.limits if limit.type == "Container"):
        limits = limit.max.written() | limit.default.written()
        requests = limit.min.written() | limits | limit.default_request.written()
        for container in containers:
            for field, defaults in (("limits", limits), ("requests", requests)):
                if defaults:
                    resources = container.setdefault("resources", {})
                    resources[field] = defaults | resources.get(field, {})


def violation(spec: PodSpec, ranges: Sequence[LimitRange]) -> str:
    return next(_violations(spec, ranges), "")


def _violations(spec: PodSpec, ranges: Sequence[LimitRange]) -> Iterator[str]:
    containers = spec.init_containers + spec.containers
    for container in containers:
        for resource, limit in container.resources.limits.items():
            if (request := container.resources.requests.get(resource, 0)) > limit:
                yield (
                    f"container {container.name} requests {write_milli(request)} of {resource}, "
                    f"above its limit of {write_milli(limit)}"
                )
    for each in ranges:
        for bounds in each.spec.limits:
            parts: list[tuple[Milli, Milli]] = []
            if bounds.type == "Container":
                parts = [(container.resources.requests, container.resources.limits) for container in containers]
            elif bounds.type == "Pod":
                parts = [(pod_requests(spec), pod_limits(spec))]
            for requests, limits in parts:
                yield from (f"{problem} (LimitRange {each.name})" for problem in _outside(bounds, requests, limits))


def _outside(bounds: Limit, requests: Milli, limits: Milli) -> Iterator[str]:
    def stated(field: str, amounts: Milli, resource: str) -> str:
        return f"{field} is {write_milli(amounts[resource])}" if resource in amounts else f"no {field} is specified"

    for resource, least in bounds.min.items():
        if requests.get(resource, -1) < least:
            found = stated("request", requests, resource)
            yield f"minimum {resource} usage per {bounds.type} is {write_milli(least)}, but {found}"
    for resource, most in bounds.max.items():
        if limits.get(resource, most + 1) > most:
            found = stated("limit", limits, resource)
            yield f"maximum {resource} usage per {bounds.type} is {write_milli(most)}, but {found}"
    for resource, ratio in bounds.max_limit_request_ratio.items():
        request, limit = requests.get(resource, 0), limits.get(resource, 0)
        if not (request and limit) or limit * 1000 > ratio * request:
            yield (
                f"{resource} max limit to request ratio per {bounds.type} is {ratio / 1000:g}, "
                f"but {stated('request', requests, resource)} and {stated('limit', limits, resource)}"
            )
