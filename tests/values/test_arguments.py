import json

import pytest

from otel_agent_eval.values import Ledger, untraced_arguments

pytestmark = pytest.mark.quick

ORDER = {"id": "W2378156", "card": "pm_4421", "items": [{"price": 39.0}, {"price": 27.25}]}
LEDGER = Ledger(
    [
        "You help customers. Today is Tuesday, 3 March 2026.",
        json.dumps([{"name": "refund", "description": "Refunds an order."}]),
        json.dumps(ORDER),
        "I moved to 48 Tansy Court, 94110. I'm jo@post.example, 415 555 0119. "
        "Move $350 and book me on Friday at 3pm for 45 minutes.",
    ]
)


@pytest.mark.parametrize(
    "arguments",
    [
        {"order_id": "#W2378156", "method": "pm_4421"},
        {"amount_cents": 35000},
        {"amount": 66.25},
        {"address": "48 Tansy Ct", "zip": "94110"},
        {"phone": "+14155550119", "to": ["JO@post.example"]},
        {"start": "2026-03-06T15:00", "end": "2026-03-06T15:45"},
        {"query": "order W9999999", "body": "Call me at 9:10", "limit": 2500, "page": 3},
        {"from": "2026-01-17", "to": "2026-02-20"},
        {"filename": "report_2291.csv", "encoding": "utf-8", "urgent": True, "extra": None},
    ],
)
def test_what_was_given_or_is_the_models_to_choose_is_not_reported(arguments):
    assert untraced_arguments(arguments, LEDGER) == []


@pytest.mark.parametrize(
    ("arguments", "path", "kind"),
    [
        ({"order_id": "W2378165"}, "order_id", "id"),
        ({"refund": {"methods": ["pm_4421", "pm_4412"]}}, "refund.methods[1]", "id"),
        ({"amount": 530}, "amount", "amount"),
        ({"address": "48 Tansy Court, Apt 4B"}, "address", "address"),
        ({"to": "jo.lee@post.example"}, "to", "email"),
        ({"phone": "+14155550191"}, "phone", "phone"),
        ({"start": "2026-03-06T13:10"}, "start", "time"),
        ({"date": "2026-03-19"}, "date", "date"),
    ],
)
def test_what_nobody_gave_is_reported(arguments, path, kind):
    [found] = untraced_arguments(arguments, LEDGER)
    assert (found.path, found.kind) == (path, kind)
    assert path in found.reason
    assert str(found.value) in str(arguments)


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("track kp 2041 1264", {"number": "KP20411264"}),
        ("not MC-49930, oops, 49903", {"reference": "MC-49903"}),
        ("is rfi 61 back?", {"id": "RFI-061"}),
        ("track MW-6O155", {"order_id": "MW-60155"}),
        ("1pm til 4.30", {"start": "13:00", "end": "16:30"}),
    ],
)
def test_a_value_may_be_given_loosely(words, arguments):
    assert untraced_arguments(arguments, Ledger(["You help customers.", "[]", words])) == []


@pytest.mark.parametrize(
    ("key", "given", "invented"),
    [
        ("quantity", 16, 28),
        ("note", "Call 614-555-0149 first", "Call 614-555-0194 first"),
        (
            "sql",
            "SELECT * FROM orders WHERE id = 9914207",
            "SELECT * FROM orders WHERE id = 9914702",
        ),
    ],
)
def test_quantities_and_the_addresses_in_a_text_are_traced(key, given, invented):
    ledger = Ledger(["Scale to 16. I am on 614-555-0149, about order 9914207."])
    assert untraced_arguments({key: given}, ledger) == []
    assert [each.path for each in untraced_arguments({key: invented}, ledger)] == [key]
