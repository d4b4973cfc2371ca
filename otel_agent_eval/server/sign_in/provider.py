"""The exchange with the provider, through Authlib: out with a redirect, back with an address."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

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
            if "email" not in claims or "email_verified" not in claims:  # it may leave them out
                claims = await self._client.userinfo(token=token | {"userinfo": claims})
        address, is_verified = claims.get("email"), claims.get("email_verified")
        if not isinstance(address, str) or not (is_verified is True or is_verified == "true"):
            raise Refusal(403, "the provider does not say that your email address is verified")
        return address, attempt["then"]

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (AuthlibBaseError, httpx2.HTTPError, ValueError, KeyError, RuntimeError) as error:
            reason = f"sign-in at {self._issuer} failed: {str(error) or type(error).__name__:.300}"
            _log.warning("%r", reason)
            raise Refusal(502, reason) from error
