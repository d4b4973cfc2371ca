"""The store's database. Each conversation refunds from a copy of its own, held in memory."""

import json
import re
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

from otel_agent_eval.demo.resources import text_file
from otel_agent_eval.model import InputError

Rows = list[dict[str, Any]]

_QUERIES = dict(
    re.findall(r"-- name: (\w+)\n(.*?);", text_file("support_agent/queries.sql"), re.DOTALL)
)


class Shop:
    def __init__(self, chinook: Path | None = None) -> None:
        self._lock = threading.RLock()
        self._copies: dict[str, sqlite3.Connection] = {}
        self._original = _in_memory()
        if chinook is None:
            self._original.executescript(text_file("support_agent/catalogue.sql"))
            return
        try:
            uri = f"{chinook.expanduser().resolve().as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as file:
                file.backup(self._original)
            self.purchases("", name="", phone="", artist=None)
        except sqlite3.Error as error:
            raise InputError(f"{chinook} is not Chinook's SQLite database: {error}") from error

    def tracks(self, track: str | None, album: str | None, artist: str | None) -> Rows:
        return self._run(self._original, "tracks", track=track, album=album, artist=artist)

    def purchases(self, thread: str, *, name: str, phone: str, artist: str | None) -> Rows:
        database = self._copies.get(thread, self._original)
        return self._run(database, "purchases", name=name, phone=phone, artist=artist)

    def refund(self, thread: str, *, invoice: int | None, lines: list[int]) -> float:
        """Removes an invoice's lines, or the lines given. Returns what they cost."""
        with self._lock:
            if thread not in self._copies:
                self._original.backup(self._copies.setdefault(thread, _in_memory()))
            database = self._copies[thread]
            removed = self._run(database, "remove_lines", invoice=invoice, lines=json.dumps(lines))
            for line in removed:
                self._run(database, "lower_total", **line)
        return round(sum((line["paid"] for line in removed), 0.0), 2)

    def _run(self, database: sqlite3.Connection, query: str, **parameters: Any) -> Rows:
        with self._lock, database:
            return [dict(row) for row in database.execute(_QUERIES[query], parameters)]


def _in_memory() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.row_factory = sqlite3.Row
    database.create_function("digits", 1, lambda text: re.sub(r"\D", "", text or ""))
    return database
