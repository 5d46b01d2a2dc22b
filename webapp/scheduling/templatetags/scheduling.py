from django import template

from webapp.runs.models import Run
from webapp.scheduling.models import Verification
from webapp.scheduling.verifying import is_configured

register = template.Library()
register.simple_tag(is_configured, name="verification_is_configured")


@register.simple_tag
def last_verification(run: Run) -> Verification | None:
    return run.verifications.defer("outcome_json").first()
