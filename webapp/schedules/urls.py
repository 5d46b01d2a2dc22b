from django.urls import path

from webapp.schedules import views

urlpatterns = [
    path("schedules/", views.index, name="schedules"),
    path("schedules/new/", views.edit, name="schedule-new"),
    path("schedules/<int:pk>/", views.detail, name="schedule"),
    path("schedules/<int:pk>/edit/", views.edit, name="schedule-edit"),
    path("schedules/<int:pk>/run/", views.run, name="schedule-run"),
    path("schedules/<int:pk>/delete/", views.delete, name="schedule-delete"),
]
