"""What the researchers search: the sales table and the documents of a made-up company."""

import sqlite3
from contextlib import closing

from otel_agent_eval.demo.resources import best_matches, text_file

_MOST_ROWS = 20


def schema() -> str:
    return text_file("data_agent/sales.sql").partition(";")[0]


def run_sql(query: str) -> list[str]:
    """Each row as text. The query is a model's, so it runs on a copy and may only read."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(text_file("data_agent/sales.sql"))
        reads = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
        database.set_authorizer(lambda action, *_: 0 if action in reads else sqlite3.SQLITE_DENY)
        cursor = database.execute(query)
        names = [column[0] for column in cursor.description]
        return [
            ", ".join(f"{name}: {value}" for name, value in zip(names, row, strict=True))
            for row in cursor.fetchmany(_MOST_ROWS)
        ]


def search_documents(question: str) -> list[str]:
    return best_matches(text_file("data_agent/documents.txt").splitlines(), question)
