from django.urls import URLPattern, path

from webapp.jobs.models import Job
from webapp.pages import (
    builder,
    cluster_settings,
    compare,
    explore,
    home,
    jobs,
    runs,
    scenarios,
    search,
    snapshots,
    will_it_fit,
)
from webapp.runs.models import Run
from webapp.snapshots.models import Snapshot


def _job_routes(model: type[Job]) -> list[URLPattern]:
    noun = model._meta.model_name
    return [
        path(f"{noun}s/<int:pk>/{view.__name__}/", view, {"model": model}, name=f"{noun}-{view.__name__}")
        for view in (jobs.poll, jobs.cancel, jobs.pin, jobs.delete)
    ]


urlpatterns = [
    path("", home.home, name="home"),
    path("demo/", home.demo, name="demo"),
    path("fit/", will_it_fit.will_it_fit, name="fit"),
    path("ask/", scenarios.gallery, name="gallery"),
    path("ask/now/", scenarios.ask_now, name="ask-now"),
    path("clusters/<int:pk>/settings/", cluster_settings.edit, name="cluster-settings"),
    path("snapshots/", snapshots.index, name="snapshots"),
    path("snapshots/new/", snapshots.upload, name="snapshot-upload"),
    path("snapshots/compare/", compare.snapshots, name="snapshot-compare"),
    path("snapshots/<int:pk>/", snapshots.detail, name="snapshot"),
    path("snapshots/<int:pk>/rename/", snapshots.rename, name="snapshot-rename"),
    path("snapshots/<int:pk>/findings/<int:position>/", snapshots.show_finding, name="finding"),
    path("snapshots/<int:pk>/search/", search.search, name="snapshot-search"),
    path("snapshots/<int:pk>/nodes/", explore.nodes, name="nodes"),
    path("snapshots/<int:pk>/nodes/<path:name>/", explore.node, name="node"),
    path("snapshots/<int:pk>/workloads/", explore.workloads, name="workloads"),
    path("snapshots/<int:pk>/workloads/<path:key>/", explore.workload, name="workload"),
    path("snapshots/<int:pk>/groups/", explore.groups, name="groups"),
    path("snapshots/<int:pk>/pending/", explore.pending, name="pending"),
    path("snapshots/<int:pk>/pods/<path:key>/", explore.pod, name="pod"),
    *_job_routes(Snapshot),
    path("scenarios/", scenarios.index, name="scenarios"),
    path("scenarios/new/", builder.edit, name="scenario-new"),
    path("scenarios/import/", scenarios.upload, name="scenario-import"),
    path("scenarios/matches/<int:position>/", builder.matches, name="scenario-matches"),
    path("scenarios/<int:pk>/", builder.edit, name="scenario"),
    path("scenarios/<int:pk>/run/", scenarios.run, name="scenario-run"),
    path("scenarios/<int:pk>/export/", scenarios.export, name="scenario-export"),
    path("scenarios/<int:pk>/delete/", scenarios.delete, name="scenario-delete"),
    path("runs/", runs.index, name="runs"),
    path("runs/compare/", compare.runs, name="run-compare"),
    path("runs/<int:pk>/", runs.detail, name="run"),
    path("runs/<int:pk>/rerun/", runs.rerun, name="run-again"),
    path("runs/<int:pk>/variant/", runs.open_variant, name="run-variant"),
    path("runs/<int:pk>/keep/", runs.keep, name="run-keep"),
    *_job_routes(Run),
]
