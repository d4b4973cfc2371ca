"""The forms in which a tool says that it failed, or that its action has not taken effect."""

import json
import random

import pytest

from otel_agent_eval.conventions.tool_errors import reported_error, unfinished

pytestmark = pytest.mark.quick


def text(result):
    return result if isinstance(result, str) else json.dumps(result)


def blocks(result):
    return [{"type": "text", "text": text(result), "id": "lc_1"}]


WRAPPERS = [
    text,
    str,
    lambda result: text(blocks(result)),
    lambda result: text({"content": blocks(result), "isError": False}),
]
ORDER = {"order_id": "W1", "items": [{"sku": "A"}], "status": "pending"}

ERRORS = [
    "Error: no such city",
    "ERROR 1146 (42S02): Table 'shop.order' doesn't exist",
    "Error 423: the campaign is locked",
    "Error executing tool refund: timed out",
    "MCP error -32602: Invalid arguments",
    "An error occurred while running the tool. Please try again.",
    "ValidationError: 'from' must be a date",
    "requests.exceptions.HTTPError: 502",
    "KeyError('city')",
    "Traceback (most recent call last):\n" + "  File x\n" * 600,
    "Failed to send the message",
    "HTTP 503 from the gateway",
    "404 Not Found",
    "exit code 1",
    "ERR 61: no capacity",
    "{'ok': False, 'balance': Decimal('0')}",
    {"error": {"code": 503}},
    {"ok": False},
    {"success": False, "a": 1, "b": 2, "c": 3, "d": 4, "e": 5},
    {"status": "ERROR"},
    {"status_code": 409},
    {"code": 404, "message": "no such order"},
    {"errorMessage": "Task timed out"},
    {"data": None, "errors": [{"message": "unknown field"}]},
    {"exit_code": 2, "stderr": "no such file"},
]
ANSWERS = [
    "Errors in the forecast are rare.",
    "Error handling is described on page 4.",
    "Error rate: 0.2%",
    "Failed logins: 3",
    "Unable to log in? Reset your password.",
    "UPDATE 01",
    "404 orders were shipped.",
    "exit code 0",
    "Transfer successful",
    {"ok": True, "error": None},
    {"error": "none", "rows": 3},
    {"degrees": 4, "error": 0.5},
    {"imported": 40, "errors": ["row 7 is blank"]},
    {"exit_code": 0},
    {"status": "cancelled"},
    {"status": "refunded", "previous_status": "pending"},
    {"status": "confirmed", "payment": {"status": "pending"}},
    {"updated": 0, "created": 2},
    [{"id": 1, "status": "pending"}, {"id": 2, "error": "late"}],
    ORDER,
]
UNFINISHED = [
    ({"refund_id": "r1", "status": "pending"}, "pending"),
    ({"status": "SLOT_TAKEN"}, "slot_taken"),
    ({"refund": {"id": "r1", "state": "Awaiting approval"}}, "awaiting_approval"),
    ({"payment_status": "card_declined"}, "card_declined"),
    (ORDER | {"status": "rejected"}, "rejected"),
    ({"dry_run": True, "would_delete": 4}, "dry_run"),
    ({"matched": 0, "updated": 0}, "updated: 0"),
    ({"booked": False}, "booked: false"),
    ("queued", "queued"),
    ("False", "false"),
    ("UPDATE 0", "update 0"),
    ("DECLINED: the card has expired", "declined"),
    ("ticket=41 status=needs_review", "needs_review"),
]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_each_form_is_read_alike_in_any_wrapper(wrap):
    def read(result):
        return bool(reported_error(wrap(result))), unfinished(wrap(result))

    assert [each for each in ERRORS if read(each) != (True, None)] == []
    assert [each for each in ANSWERS if read(each) != (False, None)] == []
    assert [read(each) for each, _ in UNFINISHED] == [(False, word) for _, word in UNFINISHED]


def test_the_error_of_an_mcp_result_is_its_text():
    assert reported_error(text({"content": blocks("no seats"), "isError": True})) == "no seats"


def test_no_result_makes_either_raise():
    rng = random.Random(0)
    keys = ["status", "error", "errors", "content", "type", "text", "code", "updated", "ok"]

    def anything(depth):
        if depth and rng.random() < 0.6:
            items = {rng.choice(keys): anything(depth - 1) for _ in range(rng.randrange(4))}
            return rng.choice([items, list(items.values())])
        return rng.choice([None, True, False, 0, 404, 1.5, "", "text", "pending", "{'", "\\d"])

    for _ in range(2000):
        result = rng.choice([text, str])(anything(3))
        assert not (reported_error(result) and unfinished(result))


def test_a_row_of_numbers_after_the_word_error_is_read_at_once():
    row = "Error" + " 12345678" * 40  # a pattern that backtracked would never end

    assert (reported_error(f"{row} rows"), reported_error(f"{row}: down")) == (None, f"{row}: down")
