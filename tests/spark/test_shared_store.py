"""Several receivers write to one store."""

from concurrent.futures import ThreadPoolExecutor

from otel_agent_eval.store import Store
from tests.support.otlp_requests import as_protobuf, everything, raw, receive
from tests.support.serving import serving

TRACES = range(1, 61)


def test_two_receivers_that_split_and_repeat_traces_give_the_store_of_one(tmp_path):
    database = tmp_path / "shared/traces.duckdb"
    # Each gets one child of every trace, and both get its root, as after a sender's retry.
    agent = {"gen_ai.operation.name": "invoke_agent"}
    shares = [
        [[raw(t, child, parent=1), raw(t, 1, attributes=agent)] for t in TRACES] for child in (2, 3)
    ]

    def send(server, batches):
        return {server.post(as_protobuf(*batch)).status for batch in batches}

    with serving(database) as first, serving(database) as second, ThreadPoolExecutor() as pool:
        statuses = list(pool.map(send, (first, second), shares))
        first.process.kill()  # what was acknowledged needs no orderly end
        second.process.kill()

    alone = receive(Store(tmp_path / "alone.duckdb"), [s for b in shares[0] + shares[1] for s in b])
    found = everything(Store(database))
    assert statuses == [{200}, {200}]
    assert (len(found["spans"]), len(found["records"])) == (180, 60)
    assert found == everything(alone)
    assert any(database.parent.glob("*.files/retired/*")), "no compaction ran meanwhile"
