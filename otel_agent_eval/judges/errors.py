"""The ways in which judging fails: for every record, or for one."""

from otel_agent_eval.model import InputError, Score


class JudgeUnavailable(InputError):
    """The judge can score nothing: a refused key, an unknown model, weights that cannot be had."""


class Forbidden(JudgeUnavailable):
    """A 403, which servers give both for a key without access and for one text that they block."""


class NoVerdict(Exception):
    """The judge gave no usable verdict on one text. `reply` is what it sent last, if anything."""

    def __init__(self, problem: str, reply: str | None = None) -> None:
        super().__init__(problem)
        self.reply = reply

    @property
    def score(self) -> Score:
        details = {} if self.reply is None else {"raw_reply": self.reply}
        return Score(status="error", reason=str(self), details=details)


class TooLong(NoVerdict):
    """The prompt did not fit in the model's context. Less evidence in a call may."""

    def __init__(self, judge: str, sign: str, *, is_certain: bool = True) -> None:
        super().__init__(
            f"{judge}: the prompt does not fit in the model's context ({sign}). Raise the context: "
            "OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama.cpp"
        )
        self.is_certain = is_certain
        self.characters = 0  # of the material that was sent

    def __reduce__(self) -> tuple[type[NoVerdict], tuple[str]]:
        return NoVerdict, (str(self),)
