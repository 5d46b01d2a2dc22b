from django.urls import path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.routers import SimpleRouter

from webapp.api.demo import DemoView
from webapp.clusters.api import ClusterViewSet
from webapp.runs.api import RunViewSet
from webapp.scenarios.api import ScenarioViewSet
from webapp.snapshots.api import SnapshotViewSet

app_name = "api"

router = SimpleRouter()
router.register("clusters", ClusterViewSet)
router.register("snapshots", SnapshotViewSet)
router.register("scenarios", ScenarioViewSet)
router.register("runs", RunViewSet)

urlpatterns = [
    *router.urls,
    path("demo/", DemoView.as_view(), name="demo"),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
]
