"""What the tasks of one job tell each other, through a folder in the store that they share."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from otel_agent_eval.judges.errors import JudgeUnavailable
from otel_agent_eval.model import InputError
from otel_agent_eval.store import Store
from otel_agent_eval.store.files.durability import published
from otel_agent_eval.store.files.layout import Layout


@dataclass(frozen=True)
class JobFolder:
    path: Path

    def begin(self, partition: int) -> bool:
        """Whether the partition was begun before.

        Spark's attempt number cannot say: it is 0 again when a lost executor repeats a stage.
        """
        try:
            (self.path / f"{partition}.begun").touch(exist_ok=False)
        except FileExistsError:
            return True
        return False

    def stop(self, cause: InputError) -> None:
        """Reports a fatal error. If the task raised it, Spark would only retry."""
        with published(self.path / "stop", self.path) as draft:
            draft.write_text(json.dumps([isinstance(cause, JudgeUnavailable), str(cause)]), "ascii")

    def raise_if_stopped(self) -> None:
        if self.is_stopped:
            is_the_judge, message = json.loads((self.path / "stop").read_bytes())
            raise (JudgeUnavailable if is_the_judge else InputError)(message) from None

    @property
    def is_stopped(self) -> bool:
        return (self.path / "stop").exists()


class Slots:
    """A task's use of the job's concurrency limit. The slots of a task that dies come free."""

    def __init__(self, job: JobFolder, limit: int) -> None:
        self._free = [FileLock(job.path / f"{slot}.slot", timeout=0) for slot in range(limit)]
        self._held: dict[str, FileLock] = {}

    def take(self, trace_id: str) -> bool:
        for slot in reversed(self._free):  # the one last given back is the likeliest to be free
            with suppress(Timeout):
                slot.acquire()
                self._free.remove(slot)
                self._held[trace_id] = slot
                return True
        return False

    def give_back(self, trace_id: str) -> None:
        if slot := self._held.pop(trace_id, None):
            slot.release()
            self._free.append(slot)

    def close(self) -> None:
        for trace_id in list(self._held):
            self.give_back(trace_id)


@contextmanager
def job_folder(store: Store) -> Iterator[JobFolder]:
    jobs = Layout(store.path).root / "jobs"
    folder = jobs / uuid.uuid4().hex
    try:
        jobs.mkdir(exist_ok=True)
        _remove_abandoned(jobs)
        held = FileLock(folder.with_suffix(".lock")).acquire()
        folder.mkdir()
    except OSError as error:
        raise InputError(f"cannot write to the store at {store.path}: {error}") from error
    try:
        with held:
            yield JobFolder(folder)
    finally:
        _remove(folder)


def _remove_abandoned(jobs: Path) -> None:
    for folder in filter(Path.is_dir, jobs.iterdir()):
        with suppress(Timeout):
            with FileLock(folder.with_suffix(".lock"), timeout=0):
                pass
            _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)
