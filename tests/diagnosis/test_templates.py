"""Errors of one fault share a template, whatever values they hold, and other faults do not."""

import random
import uuid

import pytest

from otel_agent_eval.diagnosis import templates

pytestmark = pytest.mark.quick

FAULTS = [
    "ValueError: Order {id} not found for {name}",
    "ValueError: Card {id} not found for {name}",
    "{name} has no card on file",
    "Refund of ${amount} exceeds the limit for {email}",
    "TimeoutError: gateway timed out after {count} seconds (request {uuid})",
    "Error: ValueError('card declined for order {id}')\n Please fix your mistakes.",
    "Error: ValueError('order {id} was already refunded')\n Please fix your mistakes.",
    "RateLimitError: Error code: 429 - {{'error': {{'message': 'Limit reached for org-{id}'}}}}",
    "HTTPError: 404 Client Error: Not Found for url: https://shop.example/{name}/{id}",
    "HTTP 500 from https://shop.example/orders/{id}",
    "HTTP 403 from https://shop.example/orders/{id}",
    "request failed: connection refused by 10.0.0.{count}",
    "request failed: timed out",
    "could not parse the output: {words}",
    "no product is called '{words}'",
    "unknown customer {given}",
    "Card Declined For {name}",
    "{count} items are left, on {day} 2026-03-{count}",
    '{{"code": "CARD_EXPIRED", "user": "{given}"}}',
    '{{"code": "CARD_STOLEN", "user": "{given}"}}',
    "FileNotFoundError: /srv/{given}/report.pdf",
    "订单{id}不存在",
]


def filled(fault, draw):
    given = draw.choice(["alice", "bob", "new york", "josé"])
    text = fault.format(
        id=draw.choice([str(draw.randrange(10**5)), "404", "A-77x", "ord_9f3Kq", "#12"]),
        name=draw.choice(["Maria", "Mary Ann Lee", "Jan van Dijk", "O'Brien", "Émile", "LI WEI"])
        if "https" not in fault
        else "maria",
        amount=draw.choice(["5", "45.10", "1,200.00"]),
        email=draw.choice(["bob@x.com", "a.b+c@mail.example.org"]),
        count=draw.choice([1, 2, 28, 500]),
        uuid=uuid.UUID(int=draw.getrandbits(128)),
        words=draw.choice(["blue running shoes", "the weather is nice", "hello"]),
        day=draw.choice(["Monday", "Friday"]),
        given=given,
    )
    return templates.of_error(text, [given])


@pytest.mark.parametrize("fault", FAULTS)
def test_values_do_not_split_a_fault(fault):
    draw = random.Random(1)

    assert len({templates.key(filled(fault, draw)) for _ in range(60)}) == 1


def test_each_fault_has_a_key_of_its_own():
    keys = [templates.key(filled(fault, random.Random(2))) for fault in FAULTS]

    assert len(set(keys)) == len(keys)


def test_a_template_shows_the_words_and_no_value():
    said = templates.of_error("LookupError: order M-12 of ann was not found", ["M-12", "ann"])

    assert said == "LookupError: order … of … was not found"
