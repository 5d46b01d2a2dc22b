from django.apps import AppConfig

from simulator.framework import reach


class SchedulingConfig(AppConfig):
    name = "webapp.scheduling"

    def ready(self) -> None:
        from webapp.scheduling.addresses import registered

        # For the whole process, so that no page, job or command can call out by forgetting to ask.
        reach.gate = registered
