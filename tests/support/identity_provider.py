"""Django OAuth Toolkit as an OpenID Connect provider, which checks PKCE and the client's secret.

Run it with a folder. It prints its port. Its one user has the claims in the folder's claims.json.
"""

import json
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.urls import include, path
from jwcrypto.jwk import JWK

FOLDER = Path(sys.argv[1])
LOGIN = '<form method="post">{% csrf_token %}{{ form }}<button>Log in</button></form>'
LOADER = ("django.template.loaders.locmem.Loader", {"registration/login.html": LOGIN})
CALLBACKS = "http://127.0.0.1/auth/callback https://traces.example/auth/callback"

settings.configure(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["localhost"],
    ROOT_URLCONF=__name__,
    LOGIN_URL="/login",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / "provider.db"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
    MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "oauth2_provider"]),  # quicker
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [LOADER]},
        }
    ],
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": JWK.generate(kty="RSA").export_to_pem(True, None).decode(),
        "SCOPES": {"openid": "Who you are", "email": "Your address"},
        "PKCE_REQUIRED": True,
        "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
    },
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from django.contrib.auth.views import LoginView  # noqa: E402
from oauth2_provider.models import Application  # noqa: E402
from oauth2_provider.oauth2_validators import OAuth2Validator  # noqa: E402


class Validator(OAuth2Validator):
    """With the claim `thin`, the address is only at the UserInfo endpoint, as some have it."""

    oidc_claim_scope = OAuth2Validator.oidc_claim_scope | {"xms_edov": "email"}

    def get_additional_claims(self, request):
        claims = json.loads((FOLDER / "claims.json").read_text())
        return {} if claims.pop("thin", False) and "userinfo" not in request.uri else claims


urlpatterns = [path("login", LoginView.as_view()), path("o/", include("oauth2_provider.urls"))]

call_command("migrate", run_syncdb=True, verbosity=0)
User.objects.create_user("someone", password="open")
Application.objects.create(
    client_id="ours",
    client_secret="hush",
    client_type="confidential",
    authorization_grant_type="authorization-code",
    algorithm="RS256",
    redirect_uris=CALLBACKS,
    skip_authorization=True,
)
server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
server.set_app(get_wsgi_application())
print(server.server_port, flush=True)
server.serve_forever()
