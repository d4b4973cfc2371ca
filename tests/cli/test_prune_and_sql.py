"""The commands `prune` and `sql`."""

import io
import sys
import time

import pytest

from tests.support.stored_spans import EPOCH_NS, record, trace_id


@pytest.fixture(autouse=True)
def _three_records(store):
    an_hour_ago = (time.time_ns() - EPOCH_NS) // 10**6 - 3_600_000
    store.add_spans(record(1, app="old", question="=1+1"))
    store.add_spans(record(2, start=an_hour_ago, session_id="s"))
    store.add_spans(record(3, start=an_hour_ago))


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (["--older-than", "2h"], [2, 3]),
        (["--before", "2025-06-15T15:06:41"], [2, 3]),
        (["--before", "2025-06-15T15:06:41+01:00"], [1, 2, 3]),
        (["--app", "ferry"], [1]),
        (["--session-id", "s"], [1, 3]),
        (["--app", "ferry", "--older-than", "1d"], [1, 2, 3]),
        (["--app", ""], [1, 2, 3]),
    ],
)
def test_prune_deletes_what_meets_every_condition(cli, store, options, left):
    rehearsed = cli("prune", *options, "--dry-run", "--format", "json")
    assert len(store.sql("FROM records")) == 3

    done = cli("prune", *options, "--format", "json")

    assert done.rows == rehearsed.rows == [{"records": 3 - len(left)}]
    assert store.query("SELECT trace_id FROM records ORDER BY 1").rows == [
        (trace_id(number),) for number in left
    ]


@pytest.mark.parametrize(
    "options",
    [[], ["--older-than", "3m"], ["--older-than", ""], ["--before", "01/02/2026"]],
)
def test_prune_does_not_guess(cli, store, options):
    done = cli("prune", *options)

    assert (done.code, done.err.count("\n"), len(store.sql("FROM records"))) == (2, 1, 3)


def test_sql_prints_each_format(cli):
    query = "SELECT app, trajectory, start_time, cost_usd FROM records WHERE app = 'old'"

    (row,) = cli("sql", query, "--format", "json").rows

    assert (row["app"], row["trajectory"], row["cost_usd"]) == ("old", ["answer"], None)
    assert row["start_time"].startswith("2025-06-15T15:06:40")
    assert cli("sql", query, "--format", "csv").out.startswith("app,trajectory,start_time,cost_usd")
    assert "old" in cli("sql", query).out


def test_sql_names_the_columns_of_an_empty_result(cli):
    assert cli("sql", "SELECT app FROM records LIMIT 0", "--format", "csv").out.split() == ["app"]


def test_sql_keeps_text_from_becoming_a_formula(cli):
    done = cli("sql", "SELECT input FROM records WHERE app = 'old'", "--format", "csv")

    assert done.out.split() == ["input", "'=1+1"]


def test_sql_reads_a_saved_query_from_standard_input(cli, monkeypatch):
    saved = "-- café\r\nSELECT count(*) AS n\r\nFROM records;\r\n".encode("utf-8-sig")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved)))

    assert cli("sql", "-", "--format", "json").rows == [{"n": 3}]


@pytest.mark.parametrize(
    ("query", "message"),
    [("FROM recordz", "recordz"), ("", "empty"), ("DELETE FROM spans", "prune")],
)
def test_bad_sql_exits_with_2_and_says_why(cli, query, message):
    done = cli("sql", query)

    assert (done.code, done.out, message in done.err) == (2, "", True)
