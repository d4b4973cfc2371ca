"""The quick ways to fill a span give what the plain ways give."""

import math
from dataclasses import FrozenInstanceError, replace

import pytest
from opentelemetry.sdk.trace import SpanLimits, TracerProvider

from otel_agent_eval.conventions import json_text
from otel_agent_eval.conventions.reading import read_span
from otel_agent_eval.conventions.sdk import set_attributes
from otel_agent_eval.model import RawSpan, Span

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("limits", [{}, {"max_attribute_length": 3}, {"max_span_attributes": 2}])
@pytest.mark.parametrize("more", [{}, {"chunks": ["Noon."]}])
def test_attributes_are_set_as_the_sdk_sets_them(limits, more):
    provider = TracerProvider(span_limits=SpanLimits(**limits), shutdown_on_exit=False)
    ours, theirs = (provider.get_tracer("t").start_span("s", attributes={"a": 1}) for _ in "12")
    attributes = {"a": "Nine.", "step": 2, "is_node": True, **more}

    set_attributes(ours, attributes)
    theirs.set_attributes(attributes)
    ours.end()
    set_attributes(ours, {"late": 1})

    assert dict(ours.attributes) == dict(theirs.attributes)
    assert ours.dropped_attributes == theirs.dropped_attributes


def test_a_span_that_was_read_is_an_ordinary_frozen_one():
    fields = {"trace_id": "1" * 32, "span_id": "2" * 16, "name": "s", "start_ns": 1, "end_ns": 2}

    span = read_span(RawSpan(**fields))

    assert span == replace(span) == Span(**fields)
    with pytest.raises(FrozenInstanceError):
        span.name = "other"


@pytest.mark.parametrize("value", [{"a": math.inf}, {"a": [1, -math.inf]}, {"a": '{"b":null}'}])
def test_a_null_in_a_text_is_not_taken_for_a_number_that_json_lacks(value):
    assert json_text.loads(json_text.dumps(value)) == value
