import hashlib
import json
from typing import Any

from django.db import migrations


def fill(apps: Any, editor: Any) -> None:
    """A last verdict stays current, unless its scenario has been edited or replaced since."""
    for schedule in apps.get_model("schedules", "Schedule").objects.select_related("scenario", "cluster"):
        scenario, cluster = schedule.scenario, schedule.cluster
        asked = [json.loads(scenario.document_json).get("spec"), cluster.node_groups, cluster.prices]
        question = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()
        for rerun in schedule.reruns.exclude(state="cancelled").order_by("-id")[:2]:  # One may be pending.
            run = rerun.run
            untouched = scenario.updated_at <= rerun.created_at and (not run or run.scenario_id == scenario.pk)
            if untouched or (run and run.scenario_json == scenario.document_json):
                schedule.reruns.filter(pk=rerun.pk).update(question=question)


class Migration(migrations.Migration):
    dependencies = [("schedules", "0002_timers_and_questions")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
