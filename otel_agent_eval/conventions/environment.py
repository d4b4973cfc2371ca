"""The default store and endpoint, and the number of CPUs, from the environment."""

import os
import re
from functools import cache
from pathlib import Path

from otel_agent_eval.model import InputError

DATABASE_VARIABLE = "OTEL_AGENT_EVAL_DATABASE"
TOKEN_VARIABLE = "OTEL_AGENT_EVAL_TOKEN"
SECRET_VARIABLE = "OTEL_AGENT_EVAL_OIDC_CLIENT_SECRET"
DEFAULT_DATABASE = Path("traces.duckdb")
_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


def names_endpoint() -> bool:
    return any(map(os.environ.get, _ENDPOINT_VARIABLES))


def default_database() -> Path:
    return Path(os.environ.get(DATABASE_VARIABLE) or DEFAULT_DATABASE)


@cache
def cpu_count() -> int:
    """Those that this process may use. In a container, `os.cpu_count` gives the host's."""
    try:
        import loky
    except RuntimeError:  # Python is exiting, when no process pool may be imported any more
        return 1
    return int(loky.cpu_count())


def local_path(database: str | os.PathLike[str]) -> Path:
    """The absolute path of a store. Raises InputError for a URL, which would become a folder."""
    # Path() has already made "s3://bucket" into "s3:/bucket", if a command line passed it on.
    if re.match(r"[A-Za-z][\w+.-]+:[/\\]", os.fspath(database)):
        raise InputError(
            f"{os.fspath(database)} is a URL, and a store is a folder on a disk. "
            "To query a copy in a bucket, see docs/spark.md"
        )
    return Path(database).expanduser().absolute()
