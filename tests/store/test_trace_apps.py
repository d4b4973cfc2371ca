"""The index of traces by app agrees with the view, as segments come, merge and go."""

import random

import pytest

from otel_agent_eval.store import Store, storage_of
from otel_agent_eval.store.trace_apps import of_other_apps
from tests.support.stored_spans import record, span, trace_id

pytestmark = pytest.mark.quick


def test_it_names_exactly_the_stored_traces_of_other_apps(tmp_path):
    store, chance = Store(tmp_path / "runs[1].duckdb", auto_compact=False), random.Random(1)
    numbers = [chance.getrandbits(128) for _ in range(60)]
    numbers += [number ^ (1 << 100) for number in numbers[:10]]  # which end alike
    asked, apps = {*map(trace_id, numbers), "not an id"}, {}

    def check():
        expected = {trace_id(number) for number, app in apps.items() if app != "shop"}
        assert of_other_apps(storage_of(store), asked, ["shop"]) == expected

    for start in range(0, 60, 4):
        new = {number: chance.choice(["shop", "ferry", None]) for number in numbers[start:][:4]}
        store.add_spans(each for number, app in new.items() for each in record(number, app=app))
        apps |= new
        check()
    own = next(number for number, app in apps.items() if app == "shop")
    store.add_spans([span(own, 9, parent=1, start=2, app="database")])
    store.compact()
    check()
    store.prune(app="ferry")
    apps = {number: app for number, app in apps.items() if app != "ferry"}
    check()
