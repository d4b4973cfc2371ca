"""All that a store gives, as plain JSON."""

import json
from dataclasses import asdict
from datetime import datetime

from otel_agent_eval.store import catalog

_OPINIONS = ("diagnoses", "findings", "examinations", "problems")  # their rules may get better


def contents(store):
    views = [view for view in catalog.public_views() if view not in _OPINIONS]
    found = {view: store.sql(f"FROM {view}") for view in views}
    traces = store.traces(row["trace_id"] for row in found["records"])
    found["Span objects"] = [asdict(span) for trace in traces for span in trace.spans]
    text = json.dumps(found, default=lambda v: v.isoformat() if type(v) is datetime else repr(v))
    return json.loads(text, parse_float=lambda digits: round(float(digits), 9))
