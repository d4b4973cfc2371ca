"""The one form of an error: a status, as HTTP numbers them, and a message."""

from otel_agent_eval.model import InputError


class Refusal(InputError):
    """An answer other than success. 503 asks the caller to try again."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @classmethod
    def of(cls, error: InputError | OSError) -> "Refusal":
        """Any other error is a bug."""
        if isinstance(error, Refusal):
            return error
        if isinstance(error, OSError):  # such as a full disk
            return cls(503, f"cannot use the store: {error.strerror or error}")
        return cls(400, str(error))
