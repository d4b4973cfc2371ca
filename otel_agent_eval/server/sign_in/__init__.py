"""Signs people in with OpenID Connect. Only `provider` needs the extra."""

PATHS = START, CALLBACK, SIGN_OUT = "/auth/sign-in", "/auth/callback", "/auth/sign-out"
