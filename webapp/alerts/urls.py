from django.urls import path

from webapp.alerts import views

urlpatterns = [
    path("destinations/", views.index, name="destinations"),
    path("destinations/new/", views.new, name="destination-new"),
    path("destinations/<int:pk>/", views.detail, name="destination"),
    path("destinations/<int:pk>/edit/", views.edit, name="destination-edit"),
    path("destinations/<int:pk>/test/", views.test, name="destination-test"),
    path("destinations/<int:pk>/delete/", views.delete, name="destination-delete"),
    path("deliveries/<int:pk>/retry/", views.retry, name="delivery-retry"),
]
