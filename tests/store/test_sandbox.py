import pytest

from otel_agent_eval.model import InputError
from otel_agent_eval.store.sandbox import Limits, query_in_sandbox
from tests.support.stored_spans import record


def confined(store, query, **limits):
    return query_in_sandbox(store, query, Limits(**limits))


@pytest.fixture
def store(store):
    store.add_spans(record(1))
    return store


def test_rows_past_the_limit_are_left_off_and_the_result_says_so(store):
    result = confined(store, "SELECT name FROM spans ORDER BY name", rows=1)
    assert (result.columns, result.rows, result.truncated) == (["name"], [("step 1",)], True)


@pytest.mark.parametrize("path", ["notes.txt", "traces.duckdb.files/../notes.txt"])
def test_a_file_beside_the_store_cannot_be_read(store, tmp_path, path):
    (tmp_path / "notes.txt").write_text("private")
    with pytest.raises(InputError, match="Permission"):
        confined(store, f"FROM read_text('{tmp_path}/{path}')")


def test_nothing_can_be_written_even_inside_the_store(store, tmp_path):
    target = tmp_path / "traces.duckdb.files" / "out.csv"
    with pytest.raises(InputError, match="only one SELECT"):
        confined(store, f"COPY spans TO '{target}'")
    assert not target.exists()


def test_a_slow_query_is_stopped(store):
    with pytest.raises(InputError, match=r"more than 0\.3 s"):
        confined(store, "SELECT sum(hash(range)) FROM range(1000000000000)", seconds=0.3)


def test_a_greedy_query_is_stopped(store):
    with pytest.raises(InputError, match="Memory"):
        confined(store, "SELECT len(list(range)) FROM range(100000000)", memory_mb=50)
