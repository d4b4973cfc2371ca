"""Where a store keeps its files, and the format that they are in."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from otel_agent_eval.model import InputError

FORMAT = 1


@dataclass(frozen=True)
class Layout:
    database: Path  # the DuckDB file, which holds only views

    @cached_property
    def root(self) -> Path:
        return self.database.with_name(f"{self.database.name}.files")

    @property
    def format_file(self) -> Path:
        return self.root / "format.json"

    @property
    def drafts(self) -> Path:
        """Files that are still being written."""
        return self.root / "drafts"

    @property
    def retired(self) -> Path:
        """Segments that were merged, kept a while for queries that began before."""
        return self.root / "retired"

    @property
    def pins(self) -> Path:
        return self.root / "pins"

    @property
    def damaged(self) -> Path:
        return self.root / "damaged"

    def folder(self, table: str) -> Path:
        return self.root / "tables" / table

    def lock(self, name: str, *, seconds: float = -1) -> FileLock:
        """A lock that the system releases if its holder dies. By default it is waited for."""
        return FileLock(self.root / f"{name}.lock", timeout=seconds)

    def exists(self) -> bool:
        """Whether there is a store here. Raises if it is one that this version cannot use."""
        try:
            found = int(json.loads(self.format_file.read_bytes())["format"])
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(
                f'{self.format_file} is damaged: it should read like {{"format": {FORMAT}}}'
            ) from error
        if found > FORMAT:
            raise InputError(
                f"{self.database} is a store of format {found}, and this version of "
                f"otel-agent-eval reads format {FORMAT}: upgrade otel-agent-eval"
            )
        return True
