"""The tracing settings, as `configure` and `record` set them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from uuid import UUID

from otel_agent_eval.conventions.attribution import Attribution, from_config
from otel_agent_eval.conventions.open_steps import HUNG_AFTER_SECONDS
from otel_agent_eval.conventions.record_text import Picker

# About 100,000 tokens. Three such fields, in any script, still fit in gRPC's usual 4 MB.
DEFAULT_MAX_PAYLOAD = 400_000
DEFAULT_SHOW_OPEN_AFTER = 3.0
_SMALLEST_PAYLOAD = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    app: str | None = None
    version: str | None = None
    session_id: str | None = None
    attribution: Attribution = field(default_factory=Attribution)
    run_name: str | None = None
    input: Picker | None = None
    output: Picker | None = None
    capture_content: bool = True
    max_payload: int = DEFAULT_MAX_PAYLOAD
    show_open_after: float | None = DEFAULT_SHOW_OPEN_AFTER
    hung_after: float = HUNG_AFTER_SECONDS

    def __post_init__(self) -> None:
        for name in ("app", "version", "session_id", "run_name"):
            if not isinstance(label := getattr(self, name), str | None):
                raise TypeError(f"{name}= must be a string, not {label!r}")
        check_picker("input", self.input)
        check_picker("output", self.output)
        if not isinstance(self.capture_content, bool):
            raise TypeError(f"capture_content= is True or False, not {self.capture_content!r}")
        if not isinstance(self.max_payload, int) or self.max_payload < _SMALLEST_PAYLOAD:
            raise ValueError(
                f"max_payload= is a number of characters, at least {_SMALLEST_PAYLOAD}, "
                f"not {self.max_payload!r}"
            )
        _check_seconds("hung_after", self.hung_after)
        if self.show_open_after is not None:
            _check_seconds("show_open_after", self.show_open_after)


def checked_attribution(
    user_id: object, environment: object, tags: object, metadata: object
) -> Attribution:
    """From the arguments of `configure` or `record`. Raises TypeError."""
    if isinstance(user_id, bool) or not isinstance(user_id, str | int | UUID | None):
        raise TypeError(f"user_id= must be a string, a whole number or a UUID, not {user_id!r}")
    if not isinstance(environment, str | None):
        raise TypeError(f"environment= must be a string, not {environment!r}")
    tags = () if tags is None else tags
    if not (isinstance(tags, list | tuple | set) and all(isinstance(tag, str) for tag in tags)):
        raise TypeError(f'tags= is a list of strings, such as ["beta"], not {tags!r:.60}')
    if not isinstance(metadata, Mapping | None):
        raise TypeError(f'metadata= is a dict, such as {{"plan": "gold"}}, not {metadata!r:.60}')
    named = from_config((), {"user_id": user_id, "environment": environment})
    return from_config((), metadata or {}) | replace(named, tags=tuple(tags))


def _check_seconds(option: str, seconds: object) -> None:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds > 0:
        raise ValueError(f"{option}= is a number of seconds above 0, not {seconds!r:.60}")


def check_picker(option: str, picker: object) -> None:
    if not (picker is None or isinstance(picker, str) or callable(picker)):
        raise TypeError(f"{option}= must be a key's name or a function, not {picker!r}")
