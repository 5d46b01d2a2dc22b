from django.contrib.auth.views import LogoutView
from django.urls import path

from webapp.accounts import oidc
from webapp.accounts.roles import Role, needs
from webapp.accounts.sign_in import SignInView, sign_in_by_link

urlpatterns = [
    path("sign-in/", SignInView.as_view(), name="sign-in"),
    path("sign-in/<str:secret>/", sign_in_by_link, name="sign-in-link"),
    path("oidc/start/", oidc.start, name="oidc_authentication_init"),
    path("oidc/callback/", oidc.finish, name="oidc_authentication_callback"),
    path("sign-out/", needs(Role.VIEWER)(LogoutView.as_view()), name="sign-out"),
]
