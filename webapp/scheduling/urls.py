from django.urls import path

from webapp.pages import jobs
from webapp.scheduling import pages
from webapp.scheduling.models import Verification

urlpatterns = [
    path("plugins/", pages.plugins, name="plugins"),
    path("plugins/addresses/", pages.address_list, name="addresses"),
    path("plugins/addresses/new/", pages.register, name="address-new"),
    path("plugins/addresses/<int:pk>/delete/", pages.remove, name="address-delete"),
    path("runs/<int:pk>/verify/", pages.verify, name="run-verify"),
    path("verifications/<int:pk>/", pages.verification, name="verification"),
    path("verifications/<int:pk>/poll/", pages.poll, name="verification-poll"),
    path("verifications/<int:pk>/cancel/", jobs.cancel, {"model": Verification}, name="verification-cancel"),
]
