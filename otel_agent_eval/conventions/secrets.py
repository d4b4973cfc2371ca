"""What a secret looks like: the names it goes by, and the shapes of well-known tokens."""

import re
from functools import lru_cache

from pydantic_core import SchemaValidator, core_schema

MASK = "[REDACTED]"

_NAMES = (
    r"pass(?:word|wd|phrase)|secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|private|secret|subscription|signing|encryption)[-_ ]?key"
)
_SHAPES = (
    r"sk-[A-Za-z0-9_-]{20,}",  # OpenAI, Anthropic, OpenRouter
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    r"A[KS]IA[A-Z0-9]{16}",  # AWS
    r"AIza[A-Za-z0-9_-]{30,}",  # Google
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_[A-Za-z0-9_]{30,}",
    r"glpat-[A-Za-z0-9_-]{20,}",
    r"xox[abeprs]-[A-Za-z0-9-]{10,}",  # Slack
    r"(?:hf|gsk|npm)_[A-Za-z0-9]{30,}",  # Hugging Face, Groq, npm
    r"lsv2_[a-z]{2}_[A-Za-z0-9_]{20,}",  # LangSmith
    r"(?:tvly|xai|pplx)-[A-Za-z0-9-]{24,}",  # Tavily, xAI, Perplexity
    r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{2,}\.[A-Za-z0-9_-]*",  # JSON Web Token
)
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
_URL_USER = r"://[^\s/:@\"]{0,100}:"
_URL_PASSWORD = r"[^\s/\"]{1,200}"

_SECRET_NAME = re.compile(rf"(?:{_NAMES})$", re.IGNORECASE)
_TOKEN = re.compile(
    rf"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))(?:{'|'.join(_SHAPES)})"
    rf"|{_PRIVATE_KEY}(?:[^-]|-(?!----))*(?:-----END [A-Z ]*-----)?"
)
_IN_URL = re.compile(rf"({_URL_USER}){_URL_PASSWORD}(?=@)")
_BEARER = re.compile(r"\b([Bb]earer +)((?=[A-Za-z._~+/-]*\d)[\w.~+/=-]{8,}|[\w.~+/=-]{24,})")
_ASSIGNED = re.compile(
    rf"""(?P<name>(?:{_NAMES})(?:\\?["'])?[ \t]{{0,4}}(?P<sign>[:=])[ \t]{{0,4}})
    (?: (?P<quote>\\?["'])(?P<quoted>[^\n]{{1,4000}}?)(?<!\\)(?P=quote)
      | (?P<scheme>(?:Basic|Bearer|Token)[ ])?(?P<bare>[^\s"'\\,;&)}}\]\[{{=][^\s"'\\,;&)}}]*) )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_WORD_OR_PRICE = re.compile(r"[\W_]*(?:[^\W\d_]+(?:[-'/][^\W\d_]+)*|[\d.,]{1,5})?[\W_]*")

# Nearly all text holds no secret. pydantic-core's engine, Rust's regex, rules that out in one
# linear pass, many times faster than `re` can.
_HINT = SchemaValidator(
    core_schema.str_schema(
        pattern="|".join(
            (
                rf"""(?i-u:{_NAMES})\\*["']?[ \t]*[:=]""",
                r"[Bb]earer ",
                r"://[^ /:@\"]*:[^ /\"]+@",
                _PRIVATE_KEY,
                *(re.sub(r"\{\d\d+,?\}.*", "{8}", shape) for shape in _SHAPES),
            )
        )
    )
)
may_hold_secret = _HINT.isinstance_python


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """True of `api_key` and `http.request.header.authorization`, but not of `max_tokens`."""
    return _SECRET_NAME.search(name) is not None


def without_secrets(text: str) -> str:
    text = _TOKEN.sub(MASK, text)
    text = _IN_URL.sub(rf"\1{MASK}", text)
    text = _BEARER.sub(rf"\1{MASK}", text)
    return _ASSIGNED.sub(_masked_value, text)


def _masked_value(match: re.Match[str]) -> str:
    name, quote, bare = match["name"], match["quote"], match["bare"]
    # "The secret: patience" and "a token = one word" are prose; `password=swordfish` is not.
    may_be_prose = (match["sign"] == ":" or name[-1].isspace()) and not match["scheme"]
    is_code = bool(re.search(r"""["'_]|[a-z]K|-k""", name, re.IGNORECASE if quote else 0))
    if quote:
        is_sentence = match["sign"] == ":" and not is_code and " " in match["quoted"]
        return match[0] if is_sentence else f"{name}{quote}{MASK}{quote}"
    if may_be_prose and len(bare) < 20 and _WORD_OR_PRICE.fullmatch(bare):
        return match[0]
    if bare.startswith(("http://", "https://")):
        return match[0]
    return f"{name}{match['scheme'] or ''}{MASK}"
