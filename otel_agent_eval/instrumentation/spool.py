"""Keeps on disk the spans that a destination could not take, for any process to send later.

Each batch is one masked OTLP request, named `TIME-SPANS-BYTES-RANDOM.pb`, so a listing tells all.
"""

import errno
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan

from otel_agent_eval.conventions.problems import logger
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.conventions.sdk import from_sdk
from otel_agent_eval.conventions.syncing import sync
from otel_agent_eval.model import RawSpan

SPOOL_VARIABLE = "OTEL_AGENT_EVAL_SPOOL"
MAX_BYTES = 512_000_000
MAX_DAYS = 7

_BATCH = "[0-9]" * 19 + "-*-*-*"
_RECOUNT_BYTES = 1_000_000  # so each process can pass the limit by at most this
_LAST_IN_LINE_SECONDS = 2 * MAX_DAYS * 86_400


class Spool:
    """Processes share a spool if they give the same address and account, which are kept hashed."""

    def __init__(
        self,
        address: str,
        redactor: Redactor,
        resend: Callable[[list[RawSpan]], None],
        *,
        account: str = "",
    ) -> None:
        self.folder = _root() / (_hash(address) + _hash(f"{address} {account}"))
        self._redactor, self._resend = redactor, resend
        self._room = 0  # the bytes that may be added before the folder is measured again

    @contextmanager
    def adding(self, spans: Sequence[ReadableSpan]) -> Iterator[Path]:
        """Writes a batch, which no process sends until the block ends. Raises OSError."""
        from otel_agent_eval.otlp import encoding  # protobuf is slow to import

        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.chmod(0o700)  # fails if another user made it
        masked = (self._redactor.span(from_sdk(span)) for span in spans)
        body = encoding.request(masked).SerializeToString()
        self._reserve(len(body))
        name = f"{time.time_ns():019}-{len(spans)}-{len(body)}-{os.urandom(4).hex()}.pb"
        path = self.folder / name
        with _locked(path):
            _write(path, body)
            yield path

    def send(self, path: Path) -> bool:
        """Sends a batch and deletes it. False if another process has it, or has sent it."""
        from filelock import Timeout

        from otel_agent_eval.otlp import decoding, requests

        with suppress(Timeout), _locked(path):
            try:
                body = path.read_bytes()
            except FileNotFoundError:
                return False
            try:
                request = requests.TRACES.request.FromString(body)
                self._resend(list(decoding.spans(request, requests.Rejections())))
            except OSError:
                # To the back of the line, or one batch that is always refused would block the rest.
                os.utime(path, (time.time(), time.time() + _LAST_IN_LINE_SECONDS))
                raise
            except Exception:  # it is damaged, and would fail for ever
                path.unlink()
                raise
            path.unlink()
            return True
        return False

    def batches(self) -> list[Path]:
        """The next to send is the last."""
        found = []
        with suppress(OSError):
            for path in self.folder.glob(f"{_BATCH}.pb"):
                with suppress(FileNotFoundError):
                    found.append((path.stat().st_mtime_ns, path))
        return [path for _, path in sorted(found, reverse=True)]

    def expire(self) -> int:
        """Deletes old batches, also of destinations no longer in use. Counts this one's spans."""
        self._warn_of_other_accounts()
        oldest, expired = f"{time.time_ns() - MAX_DAYS * 86_400 * 10**9:019}", []
        with suppress(OSError):
            for path in self.folder.parent.glob(f"{'[0-9a-f]' * 24}/{_BATCH}"):
                if path.name < oldest:
                    with suppress(OSError):
                        path.unlink()
                        expired += [path] * (path.suffix == ".pb")
        if expired:
            logger.warning(
                "otel_agent_eval: %d spans were dropped from %s after %d days",
                *(count_spans(expired), self.folder.parent, MAX_DAYS),
            )
        return count_spans(path for path in expired if path.parent == self.folder)

    def _warn_of_other_accounts(self) -> None:
        """Other credentials may be a renewed token or another customer. Only the user knows."""
        with suppress(OSError):
            for folder in set(self.folder.parent.glob(f"{self.folder.name[:12]}*")) - {self.folder}:
                if count := count_spans(folder.glob(f"{_BATCH}.pb")):
                    logger.warning(
                        "otel_agent_eval: %d spans for this endpoint wait in %s, and are not sent "
                        "since its headers or password have changed. If the account is the same, "
                        "move them to %s within %d days",
                        *(count, folder, self.folder, MAX_DAYS),
                    )

    def _reserve(self, size: int) -> None:
        if size > self._room:
            used = sum(int(path.name.split("-")[2]) for path in self.folder.glob(f"{_BATCH}.pb"))
            if used + size > MAX_BYTES:
                raise OSError(errno.EDQUOT, f"it is at its limit of {MAX_BYTES // 10**6} MB")
            self._room = min(MAX_BYTES - used, _RECOUNT_BYTES)
        self._room -= size


def count_spans(batches: Iterable[Path]) -> int:
    return sum(int(path.name.split("-")[1]) for path in batches)


def _hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def _root() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "otel_agent_eval", "spool")
    try:
        return Path(os.environ.get(SPOOL_VARIABLE) or state).expanduser().absolute()
    except RuntimeError:  # the user has no home, as in some containers
        return Path(tempfile.gettempdir(), "otel_agent_eval")


@contextmanager
def _locked(batch: Path) -> Iterator[None]:
    """The system frees the lock if its process dies."""
    from filelock import FileLock

    lock = batch.with_suffix(".lock")
    with FileLock(lock, timeout=0, mode=0o600, thread_local=False):
        try:
            yield
        finally:
            if not batch.exists():
                with suppress(OSError):
                    lock.unlink()


def _write(path: Path, body: bytes) -> None:
    draft = path.with_suffix(".draft")
    try:
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(body)
            file.flush()
            sync(file.fileno())
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
