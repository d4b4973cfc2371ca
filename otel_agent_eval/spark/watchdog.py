"""Ends a job that cannot succeed, and says why in one line."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException

from otel_agent_eval.model import InputError
from otel_agent_eval.spark.coordination import JobFolder

_GRACE_SECONDS = 5.0  # for the running tasks to store what they have
_RAISED = re.compile(r"^[\w.]+(?:Error|Exception): .*", re.MULTILINE)


@contextmanager
def supervised(context: SparkContext, folder: JobFolder) -> Iterator[None]:
    """Cancels the job when a task reports a fatal error, and raises that error."""
    tag, ended = folder.path.name, threading.Event()

    def watch() -> None:
        while not ended.wait(1):
            if folder.is_stopped and not ended.wait(_GRACE_SECONDS):
                context.cancelJobsWithTag(tag)

    context.addJobTag(tag)
    threading.Thread(target=watch, name="otel_agent_eval.spark", daemon=True).start()
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        folder.raise_if_stopped()
        raise InputError(
            f"the Spark job failed: {_cause(error)}. What it stored is kept; "
            "run it again for the rest"
        ) from error
    finally:
        ended.set()
        context.removeJobTag(tag)
    folder.raise_if_stopped()


def _cause(error: Exception) -> str:
    headline, _, traceback = str(getattr(error, "java_exception", error)).strip().partition("\n")
    return str((_RAISED.findall(traceback) or [headline])[-1]).rstrip(".")
