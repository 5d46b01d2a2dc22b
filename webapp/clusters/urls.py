from django.urls import path

from webapp.clusters import views

urlpatterns = [
    path("clusters/", views.index, name="clusters"),
    path("clusters/new/", views.edit, name="cluster-new"),
    path("clusters/<int:pk>/", views.detail, name="cluster"),
    path("clusters/<int:pk>/edit/", views.edit, name="cluster-edit"),
    path("clusters/<int:pk>/pull/", views.pull, name="cluster-pull"),
    path("clusters/<int:pk>/delete/", views.delete, name="cluster-delete"),
    path("clusters/<int:pk>/credentials/", views.credentials, name="cluster-credentials"),
    path("clusters/<int:pk>/credentials/remove/", views.remove_credentials, name="cluster-disconnect"),
]
