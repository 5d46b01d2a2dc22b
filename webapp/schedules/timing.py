"""Cron expressions, and the django-celery-beat rows that make beat follow them."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from celery.schedules import ParseException, crontab
from django.utils import timezone
from django_celery_beat.models import CrontabSchedule, PeriodicTask

from simulator.errors import InputError, suggestion
from webapp.schedules.models import Schedule, Timer

TASK = "schedules.fire"
_FIELDS = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")
_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_FIX = "Give minute, hour, day of month, month and day of week (0 is Sunday): 30 2 * * mon-fri."
_LONGEST_FIELD = 64  # django-celery-beat's narrowest column


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def check_zone(zone: str) -> None:
    if zone not in time_zones():
        raise InputError(f"{zone!r} is not a time zone", field="timeZone", fix=suggestion(zone, time_zones()))


def next_firing(cron: str, zone: str) -> datetime:
    """Also refuses what would never fire: beat itself would crash on that."""
    now = timezone.now().astimezone(ZoneInfo(zone))
    try:
        times: Any = _fields(cron)
        start, step, _ = crontab(**times, nowfun=lambda: now).remaining_delta(now, tz=ZoneInfo(zone))
    except (ValueError, ParseException, IndexError) as error:
        raise InputError(f"{cron!r} cannot be read: {error}", field="cron", fix=_FIX) from None
    except RuntimeError:
        raise InputError(f"{cron!r} names a day that never comes", field="cron", fix=_FIX) from None
    firing: datetime = start + step
    if firing.astimezone(UTC) <= now:  # The clocks went back, and this is the hour's second time round.
        firing = firing.replace(fold=1)
    return firing.astimezone(UTC)


def next_firing_of(schedule: Schedule) -> datetime | None:
    return next_firing(schedule.cron, schedule.time_zone) if schedule.enabled and schedule.cron else None


def set_timer(schedule: Schedule) -> None:
    wanted = None
    if schedule.enabled and schedule.trigger == Schedule.Trigger.CRON:
        columns = _fields(schedule.cron) | {"timezone": schedule.time_zone}
        wanted = CrontabSchedule.objects.filter(**columns).first() or CrontabSchedule.objects.create(**columns)
    if wanted and PeriodicTask.objects.filter(name=_timer_name(schedule), crontab=wanted).exists():
        return
    remove_timer(schedule)  # A new row, or beat would count from the old one's last run and fire at once.
    if wanted:
        PeriodicTask.objects.create(name=_timer_name(schedule), task=TASK, args=f"[{schedule.pk}]", crontab=wanted)
        start_timer(schedule)


def start_timer(schedule: Schedule) -> None:
    Timer.objects.get_or_create(schedule=schedule, defaults={"due_at": next_firing(schedule.cron, schedule.time_zone)})


def claim_firing(schedule: Schedule) -> datetime | None:
    """When the firing was due, if one is. However many have been missed, the next is then in the future."""
    now = timezone.now()
    timer = Timer.objects.select_for_update().get_or_create(schedule=schedule, defaults={"due_at": now})[0]
    if timer.due_at > now:
        return None
    Timer.objects.filter(pk=timer.pk).update(due_at=next_firing(schedule.cron, schedule.time_zone))
    return timer.due_at


def remove_timer(schedule: Schedule) -> None:
    Timer.objects.filter(schedule=schedule).delete()
    for timer in PeriodicTask.objects.filter(name=_timer_name(schedule)):
        timer.delete()  # One by one, which tells beat.


def _timer_name(schedule: Schedule) -> str:
    return f"schedule {schedule.pk}"


def _fields(cron: str) -> dict[str, str]:
    words = _SHORTHANDS.get(cron.lower(), cron.lower()).split()
    if len(words) != len(_FIELDS) or not all(re.fullmatch(rf"[\w*/,-]{{1,{_LONGEST_FIELD}}}", w, re.A) for w in words):
        raise InputError(f"{cron!r} is not five cron fields", field="cron", fix=_FIX)
    fields = dict(zip(_FIELDS, words, strict=True))
    if fields["day_of_month"] != "*" and fields["day_of_week"] != "*":
        # cron fires on either, Celery only on both.
        raise InputError("limits both the day of month and the day of week", field="cron", fix="Leave one as *.")
    # Celery does not know 7 for Sunday, but its ranges wrap around.
    fields["day_of_week"] = re.sub(r"(?<![/\d])7\b", "0", fields["day_of_week"].replace("0-7", "0-6"))
    return fields
