import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from otel_agent_eval.model import Score, Trace
from otel_agent_eval.store import Store
from tests.support.stored_spans import record, span, trace_id

RECORD_FIELDS = (
    *("app", "version", "session_id", "status", "input", "output", "trajectory"),
    *("duration_ms", "input_tokens", "output_tokens", "cost_usd"),
    *("user_id", "environment", "tags", "metadata"),
)
label = st.sampled_from([None, "a", "b"])
count = st.sampled_from([None, None, 0, 7])
span_fields = st.fixed_dictionaries(
    {
        "parent": st.none() | st.integers(1, 7),
        "start": st.integers(0, 2),
        "end": st.integers(2, 4),
        "span_type": st.sampled_from(["agent", "generation", "tool", "other"]),
        "status_code": st.sampled_from([0, 1, 2]),
        "is_entry": st.booleans(),
        "is_node": st.booleans(),
        "scope": st.sampled_from([None, None, "otel_agent_eval"]),
        "record_output": label | st.just("{}"),
        "paused": st.sampled_from([False, False, True]),
        "name": st.sampled_from(["a", "b"]),
        "input_tokens": count,
        "output_tokens": count,
        "tags": st.sampled_from([None, None, ["a"], ["b", "a"]]),
        "metadata": st.sampled_from([None, None, {"plan": "gold"}, {"seats": 2}]),
        "cost_usd": st.sampled_from([None, 0.25, 0.5]),
    }
    | dict.fromkeys(["app", "version", "session_id", "node", "tool_name"], label)
    | dict.fromkeys(["record_input", "user_id", "environment"], label)
)
deliveries = st.sets(st.integers(0, 2), min_size=1)  # the batches that carry a span
traces = st.lists(st.tuples(span_fields, deliveries), min_size=1, max_size=6)


def is_agent_work(span):
    return span.is_entry or span.span_type != "other" or span.node or span.tool_name or span.scope


def test_the_records_view_agrees_with_trace_however_spans_are_batched(tmp_path):
    folders = itertools.count()

    @settings(max_examples=15, derandomize=True, deadline=None)
    @given(st.lists(traces, min_size=20, max_size=20))
    def check(drawn):
        store = Store(tmp_path / f"{next(folders)}.duckdb")
        sent = [
            [(span(t, n, **fields), batches) for n, (fields, batches) in enumerate(spans, 1)]
            for t, spans in enumerate(drawn, 1)
        ]
        for batch in range(3):
            store.add_spans(s for spans in sent for s, batches in spans if batch in batches)

        rows = store.sql(f"SELECT {', '.join(RECORD_FIELDS)} FROM records ORDER BY trace_id")
        rows = [row | {"metadata": json.loads(row["metadata"])} for row in rows]
        expected = [Trace(s for s, _ in spans) for spans in sent]
        records = [t for t in expected if any(map(is_agent_work, t.spans))]
        assert rows == [{name: getattr(t, name) for name in RECORD_FIELDS} for t in records]
        assert list(store.traces(t.trace_id for t in expected)) == expected

    check()


def add_values(store, values, **fields):
    store.add_spans(s for n in range(1, len(values) + 1) for s in record(n))
    store.add_scores(
        Score(value=value, trace_id=trace_id(n), **{"feedback": "f", **fields})
        for n, value in enumerate(values, 1)
    )


def test_the_leaderboard_interval_is_students(store):
    samples = {f"n{n}": [100 + (i * i) % 7 for i in range(n)] for n in (2, 3, 4, 5, 6, 30)}
    for name, values in samples.items():
        add_values(store, values, feedback=name)

    rows = store.sql("SELECT * FROM leaderboard")
    assert len(rows) == len(samples)
    for row in rows:
        low, high = stats.ttest_1samp(samples[row["feedback"]], 0).confidence_interval()
        assert (row["ci_low"], row["ci_high"]) == pytest.approx((low, high), abs=0.001)


@pytest.mark.parametrize("values", [[1, 1, 1], [0, 1, 1, 1, 0], [0]])
def test_the_interval_of_a_pass_rate_is_wilsons(store, values):
    add_values(store, values)

    [row] = store.sql("SELECT * FROM leaderboard")
    low, high = stats.binomtest(sum(values), len(values)).proportion_ci(method="wilson")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((low, high), abs=1e-6)


def test_the_leaderboard_keeps_judges_apart_and_counts_what_has_no_value(store):
    store.add_spans(s for n in range(1, 5) for s in record(n))
    given_scores = [
        (1, "local", "1", {"value": 0.25}),
        (2, "local", "1", {"status": "skipped"}),
        (3, "local", "1", {"status": "error"}),
        (4, "local", "2", {"value": 0.75}),
        (1, "openai:gpt-4o", "1", {"status": "error"}),
    ]
    store.add_scores(
        Score(trace_id=trace_id(n), feedback="f", judge=judge, judge_version=version, **outcome)
        for n, judge, version, outcome in given_scores
    )

    columns = "app, judge, judge_version, mean, ci_low, n_ok, n_skipped, n_error"
    assert store.query(f"SELECT {columns} FROM leaderboard ORDER BY ALL").rows == [
        ("ferry", "local", "1", 0.25, None, 1, 1, 1),
        ("ferry", "local", "2", 0.75, None, 1, 0, 0),
        ("ferry", "openai:gpt-4o", "1", None, None, 0, 0, 1),
    ]


def test_a_later_score_replaces_an_earlier_one(store):
    score = {"trace_id": trace_id(1), "feedback": "f"}
    store.add_scores([Score(value=0.1, **score), Score(value=0.2, **score)])
    assert [s.value for s in store.scores(trace_id(1))] == [0.2]

    store.add_scores([Score(status="error", **score)])
    assert store.query("SELECT value, status FROM scores").rows == [(None, "error")]


def half(trace, start, nodes, **texts):
    root = span(trace, 1, start=start, end=start + 9, is_entry=True, session_id="s", **texts)
    steps = [
        span(trace, n, parent=1, start=start + n, is_node=True, node=name, paused=paused)
        for n, (name, paused) in enumerate(nodes, 2)
    ]
    return [root, *steps]


def test_a_session_counts_a_paused_step_once(store):
    store.add_spans(half(9, 0, [("plan", False), ("approve", True)], record_input="Book it"))
    assert store.query("SELECT trajectory FROM sessions").rows == [(["plan", "approve"],)]

    store.add_spans(half(2, 100, [("approve", False), ("book", False)], record_output="Booked"))
    assert store.query("SELECT input, output, trajectory, trace_ids FROM sessions").rows == [
        ("Book it", "Booked", ["plan", "approve", "book"], [trace_id(9), trace_id(2)])
    ]
    assert [trace.trace_id for trace in store.session("s")] == [trace_id(9), trace_id(2)]
