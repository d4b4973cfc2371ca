"""When a changed byte is noticed."""

import os
import random

import pytest

from otel_agent_eval import Store
from otel_agent_eval.store import storage_of
from otel_agent_eval.store.files import quarantine, segments
from tests.support.command_line import run
from tests.support.stored_spans import record, span

pytestmark = pytest.mark.quick


@pytest.fixture
def large(store):
    """A segment that is too large to check at each start, beside a small one."""
    store.add_spans([span(1, output=random.Random(0).randbytes(2**21).hex())])
    store.add_spans(record(2))
    assert len(store.sql("SELECT name FROM spans")) == 3
    return segments.listed(storage_of(store).layout, "spans")[0]


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def count(store):
    return len(Store(store.path).sql("SELECT name FROM spans"))


def test_a_large_segment_is_read_whole_only_once_until_its_file_changes(
    store, large, monkeypatch, caplog
):
    checked, checksum = [], quarantine.checksum
    monkeypatch.setattr(quarantine, "checksum", lambda path: checked.append(path) or checksum(path))
    assert count(store) == 3
    assert len(checked) == 1
    assert large not in checked

    before = large.stat()
    flip_a_bit(large)
    os.utime(large, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert count(store) == 2
    assert large.name in caplog.text


@pytest.mark.parametrize("found_by", ["verify", "age"])
def test_damage_that_leaves_the_files_times_alone(store, large, found_by, monkeypatch, capsys):
    verify = ["verify", "--database", store.path, "--format", "json"]
    assert run(capsys, *verify).code == 0
    state, before = quarantine._state, quarantine._state(large)
    monkeypatch.setattr(quarantine, "_state", lambda path: before if path == large else state(path))
    flip_a_bit(large)
    assert count(store) == 3

    if found_by == "verify":
        done = run(capsys, *verify)
        assert (done.code, done.rows) == (1, [{"sound": 1, "damaged": 1}])
        assert large.name in done.err
    else:
        monkeypatch.setattr(quarantine, "TRUSTED_SECONDS", 0)
    assert count(store) == 2


def test_placeholders_that_were_cut_short_are_made_again(store):
    store.add_spans(record(1))
    store.sql("FROM spans")
    for placeholder in storage_of(store).layout.root.rglob(segments.EMPTY):
        os.truncate(placeholder, 10)

    assert (len(store.sql("FROM records")), store.sql("FROM annotations")) == (1, [])
