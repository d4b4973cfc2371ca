"""`serve` with sign-in on, and a real OpenID Connect provider on loopback."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.support.serving import Server, serving

PROVIDER = (sys.executable, "-P", Path(__file__).with_name("identity_provider.py"))


@dataclass
class Team(Server):
    issuer: str
    folder: Path

    def allow(self, *lines):
        (self.folder / "people.txt").write_text("\n".join(lines))

    def vouch_for(self, address, **claims):
        claims = {"email": address, "email_verified": True} | claims
        (self.folder / "claims.json").write_text(json.dumps(claims))

    def approved(self, browser, address, *, next="/", change=str, **claims):
        """Begins, and gives the address to which the provider sends the person back."""
        self.vouch_for(address, **claims)
        start = f"{self.url}/auth/sign-in"
        page = browser.get(start, params={"next": next}, allow_redirects=False).headers["location"]
        with requests.Session() as there:
            login = there.get(change(page))
            form = {"username": "someone", "password": "open"}
            form["csrfmiddlewaretoken"] = there.cookies["csrftoken"]
            there.post(login.url, form, allow_redirects=False)
            return there.get(change(page), allow_redirects=False).headers["location"]

    def sign_in(self, browser, address, **options):
        return browser.get(self.approved(browser, address, **options), allow_redirects=False)

    def cookie_of(self, address):
        with requests.Session() as browser:
            self.sign_in(browser, address)
            ((name, value),) = browser.cookies.items()
        return f"{name}={value}"


@contextmanager
def serving_people(database, folder, *arguments):
    """The provider is at localhost, which to a browser is another site than 127.0.0.1."""
    (people := folder / "people.txt").touch()
    (folder / "claims.json").write_text("{}")
    with subprocess.Popen([*PROVIDER, folder], stdout=subprocess.PIPE) as provider:
        try:
            issuer = f"http://localhost:{int(provider.stdout.readline())}/o"
            flags = ("--oidc-issuer", issuer, "--oidc-client-id", "ours", "--people", people)
            env = {"OTEL_AGENT_EVAL_OIDC_CLIENT_SECRET": "hush"}
            with serving(database, *flags, *arguments, env=env) as running:
                yield Team(**vars(running), issuer=issuer, folder=folder)
        finally:
            provider.terminate()
