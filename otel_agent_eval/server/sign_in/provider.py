"""The exchange with the provider, through Authlib: out with a redirect, back with an address."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from otel_agent_eval.model import InputError
from otel_agent_eval.service import Refusal

try:
    import httpx2
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.starlette_client import OAuth
    from itsdangerous import BadData, URLSafeTimedSerializer
except ImportError:
    raise InputError("sign-in needs Authlib: pip install 'otel-agent-eval[sign-in]'") from None

ATTEMPT_SECONDS = 15 * 60
# Microsoft Entra sends only the second. Without it, a tenant's admin can give a user any address.
_VERIFIED = ("email_verified", "xms_edov")

_log = logging.getLogger(__name__)


class Provider:
    def __init__(self, issuer: str, client_id: str, client_secret: str) -> None:
        self._issuer = issuer
        self._client = OAuth().register(
            "provider",
            client_id=client_id,
            client_secret=client_secret,
            server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "timeout": 20},
        )
        # The browser keeps an attempt, so that strangers cannot fill the server's memory.
        self._signer = URLSafeTimedSerializer(secrets.token_bytes(32))

    async def begin(self, callback: str, then: str) -> tuple[str, str, str]:
        """Gives the provider's page, the `state` that it will send back, and the signed attempt."""
        with self._talking():
            made = await self._client.create_authorization_url(callback)
        url = made.pop("url")
        return url, made["state"], self._signer.dumps(made | {"callback": callback, "then": then})

    async def finish(self, signed: str, state: str, code: str) -> tuple[str, str]:
        """Gives the person's verified address, and the page that they asked for."""
        try:
            attempt = self._signer.loads(signed, max_age=ATTEMPT_SECONDS)
        except BadData:
            attempt = None
        if not attempt or attempt["state"] != state:
            raise Refusal(400, "this sign-in has expired, or was begun in another browser")
        with self._talking():
            token = await self._client.fetch_access_token(
                attempt["callback"], code=code, code_verifier=attempt["code_verifier"]
            )
            claims = await self._client.parse_id_token(token, attempt["nonce"])
            if claims is None:
                raise ValueError("it sent no ID token")
            if "email" not in claims or claims.keys().isdisjoint(_VERIFIED):  # it may omit them
                claims = await self._client.userinfo(token=token | {"userinfo": claims})
        return _verified_address(claims), attempt["then"]

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (AuthlibBaseError, httpx2.HTTPError, ValueError, KeyError, RuntimeError) as error:
            reason = f"sign-in at {self._issuer} failed: {str(error) or type(error).__name__:.300}"
            _log.warning("%r", reason)
            raise Refusal(502, reason) from error


def _verified_address(claims: Mapping[str, Any]) -> str:
    address = claims.get("email")
    said = [claims[name] for name in _VERIFIED if claims.get(name) is not None]
    if not isinstance(address, str) or not said:
        raise Refusal(
            403,
            "the provider sent no verified email address. Its admin must have it send the claims "
            "email and email_verified; in Microsoft Entra, the optional claims email and xms_edov",
        )
    if not all(str(each).lower() in ("true", "1") for each in said):
        raise Refusal(403, "the provider says that your email address is not verified")
    return address
