"""What is written on spans, as `configure` and `record` set it."""

from dataclasses import dataclass

from otel_agent_eval.conventions.record_text import Picker

DEFAULT_MAX_PAYLOAD = 100_000
_SMALLEST_PAYLOAD = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    app: str | None = None
    version: str | None = None
    session_id: str | None = None
    run_name: str | None = None
    input: Picker | None = None
    output: Picker | None = None
    capture_content: bool = True
    max_payload: int = DEFAULT_MAX_PAYLOAD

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


def check_picker(option: str, picker: object) -> None:
    if not (picker is None or isinstance(picker, str) or callable(picker)):
        raise TypeError(f"{option}= must be a key's name or a function, not {picker!r}")
