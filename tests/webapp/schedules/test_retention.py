from datetime import timedelta

from django.utils import timezone

from tests.webapp.builders import a_schedule, created, queue_run, upload
from webapp.runs.models import Run
from webapp.schedules.models import Rerun
from webapp.schedules.retention import prune
from webapp.snapshots.models import Snapshot


def age_everything(days):
    for model in (Run, Snapshot):
        model.objects.exclude(finished_at=None).update(finished_at=timezone.now() - timedelta(days=days))


def snapshots():
    return set(Snapshot.objects.values_list("name", flat=True))


def test_only_what_is_old_and_unwanted_goes_with_its_files(api, run_jobs, stored_files):
    names = ("old", "pinned", "of a pinned run", "of a queued run", "newest")
    ids = {name: upload(api, name=name, cluster="prod") for name in names} | {"loose": upload(api, name="loose")}
    queue_run(api, ids["old"])
    pinned = queue_run(api, ids["of a pinned run"])
    run_jobs()
    queued = queue_run(api, ids["of a queued run"])
    api.patch(f"/api/v1/runs/{pinned}/", {"pinned": True})
    api.patch(f"/api/v1/snapshots/{ids['pinned']}/", {"pinned": True})
    age_everything(89)
    prune()
    assert snapshots() == set(ids)

    age_everything(91)
    prune()

    assert snapshots() == set(names[1:]) and {run.pk for run in Run.objects.all()} == {pinned, queued}
    kept = {job.folder for job in [*Snapshot.objects.all(), Run.objects.get(pk=pinned)]}
    assert {name.rpartition("/")[0] for name in stored_files()} == kept
    assert api.delete(f"/api/v1/runs/{pinned}/").status_code == 409


def test_a_cluster_has_its_own_term_and_a_schedule_keeps_its_history(api, run_jobs):
    created(api.post("/api/v1/clusters/", {"name": "prod", "keepDays": 7}))
    a_schedule(api, trigger="snapshot")
    for name, cluster in (("first", "prod"), ("second", "prod"), ("elsewhere", "")):
        upload(api, name=name, cluster=cluster)
        run_jobs()
    age_everything(8)

    prune()

    assert snapshots() == {"second", "elsewhere"}
    assert [(rerun.state, bool(rerun.run)) for rerun in Rerun.objects.all()] == [("passed", True), ("passed", False)]
