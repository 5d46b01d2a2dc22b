from django.urls import path

from webapp.audit import views

urlpatterns = [path("audit/", views.trail, name="audit")]
