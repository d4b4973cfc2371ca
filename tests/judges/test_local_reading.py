"""How the local judge reads answers, results and languages. No model runs."""

import json

import pytest

from otel_agent_eval.judges.claims import split_claims
from otel_agent_eval.judges.local.code_answers import holds_code
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.languages import language
from otel_agent_eval.judges.local.premises import premise
from otel_agent_eval.judges.local.statements import read_statements
from otel_agent_eval.judges.local.support import subjects
from otel_agent_eval.judges.local.tasks import Tag
from otel_agent_eval.judges.verdicts import Evidence

pytestmark = pytest.mark.quick


def read(claim, *evidence, kind="claim"):
    """The premise as text, and the tag of each of the claim's words."""
    index = EvidenceIndex(evidence)
    found = premise(subjects(split_claims(claim), [kind], index, "")[0], index)
    return " ".join(word for word, _ in found.input[0]), dict(found.words)


def result(tool, value, *, failed=False, **arguments):
    call = f"{tool}({', '.join(f'{key}: {each}' for key, each in arguments.items())})"
    return Evidence(json.dumps(value), call, "tool", tool, failed)


def test_an_item_carries_what_introduces_it():
    answer = (
        "## Boats\nWe have two:\n\n1. Kayak\n   - $18 an hour\n2. Canoe\n\nThat is all.\n\n"
        "**Extras**\n\u2022 Paddles\n\n```python\nprint(1)\n```"
    )

    assert [(claim.text, claim.lead) for claim in split_claims(answer)] == [
        ("Boats", ""),
        ("We have two:", "Boats"),
        ("Kayak", "We have two:"),
        ("$18 an hour", "Kayak"),
        ("Canoe", "We have two:"),
        ("That is all.", "We have two:"),
        ("Extras", ""),
        ("Paddles", "Extras"),
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_claim_knows_its_place_with_any_line_ending(ending):
    answer = ending.join(["> It is open.", "", "- Dogs may come.", "", "a | b", "--|--", "1 | 2"])

    found = [answer[claim.start : claim.end] for claim in split_claims(answer)]

    assert found == ["It is open.", "Dogs may come.", "1 | 2"]


@pytest.mark.parametrize(
    "text",
    [
        '[{"boat": "kayak", "hourRate": 18}, {"boat": "canoe", "hourRate": 24}]',
        "[{'boat': 'kayak', 'hour_rate': Decimal('18')}, {'boat': 'canoe', 'hour_rate': 24}]",
        "boat,hour_rate\nkayak,18\ncanoe,24",
        "boat    hour rate\nkayak   18\ncanoe   24",
        "| boat | hour rate |\n|---|---|\n| kayak | 18 |\n| canoe | 24 |",
    ],
)
def test_a_row_stays_whole_with_its_header(text):
    rows = [each.text for each in read_statements(text)][-2:]

    assert rows == ["boat: kayak, hour rate: 18.", "boat: canoe, hour rate: 24."]


def test_an_item_of_the_evidence_keeps_its_lead():
    text = "You may:\n- Quote fees.\n\n**You cannot:**\n\n1. Share a PIN.\nBe brief.\n- Smile."

    found = [each.text for each in read_statements(text)]

    assert "You may: Quote fees." in found
    assert [each for each in found if "PIN" in each] == ["You cannot: Share a PIN."]
    assert found[-1] == "Smile."


def test_a_sentence_that_two_chunks_hold_is_read_once():
    chunks = [
        Evidence(f"Kayaks cost $18 an hour. {more}") for more in ("We open at 9.", "No dogs.")
    ]

    text, _ = read("A kayak is $18.", *chunks)

    assert text.count("Kayaks cost") == 1


def test_the_record_that_holds_a_value_is_found_among_many_with_its_call():
    orders = [{"id": f"A-{n}", "status": "open", "total": n * 1.25} for n in range(100, 400)]
    orders[150]["status"] = "shipped"

    text, tags = read("A-250 is on its way.", result("list_orders", orders, customer="Ana"))

    assert "list orders (customer: Ana) gave:" in text
    assert "id: A-250, status: shipped" in text
    assert len(text) < 800
    assert (tags["A-250"], tags["way."]) == (Tag.VALUE_IN_PREMISE, Tag.NEW_WORD)


def test_an_action_is_read_beside_the_calls_and_how_each_ended():
    calls = (
        result("get_order", {"id": 7}, id=7),
        result("refund", {"error": "the gateway is down"}, failed=True, id=7),
        result("send_mail", {"status": "queued"}),
    )

    text, _ = read("I've refunded it.", *calls, kind="action")

    assert text.startswith("Calls made: get order; refund (failed); send mail (queued);")
    assert "refund (id: 7) failed: error: the gateway is down." in text


def test_a_sum_is_worked_out_before_the_model_reads_it():
    cart = result("get_cart", [{"item": "tent", "price": 146.0}, {"item": "mat", "price": 87.5}])

    text, tags = read("The total is $233.50 today.", cart)

    assert tags["$233.50"] == Tag.DERIVED_VALUE
    assert "Computed: 146" in text


@pytest.mark.parametrize(
    ("answer", "is_code"),
    [
        ("Try this:\n```sh\nls -l\n```", True),
        ("def add(a, b):\n    return a + b", True),
        ("select name from boats where seats > 2", True),
        ('{"boat": "kayak"}', True),
        ("<boat>kayak</boat>", True),
        ("Paris", False),
        ("ten or more", False),
        ("Select a boat from the list, and then pay at the desk.", False),
        ("", False),
    ],
)
def test_code_is_told_from_prose(answer, is_code):
    assert holds_code(answer) == is_code


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zamówienie zostanie wysłane jutro rano.", "pl"),
        ("Siparişiniz yarın kargoya verilecek.", "tr"),  # noqa: RUF001
        ("Ihre Bestellung wird morgen verschickt.", "de"),
        ("ご注文は明日発送されます。", "ja"),
        ("Ваш заказ будет отправлен завтра.", "ru"),
        ("wifi pls", "en"),
        ("Luís Gonçalves, Leonie Köhler and François Tremblay", "en"),
        ('[{"name": "São José dos Campos", "total": 39.62}]', "en"),
        ("42", "en"),
    ],
)
def test_the_language_is_english_unless_it_is_clearly_not(text, expected):
    assert language(text) == expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (
            {"id": "L1", "status": "Active", "eta": None, "end": None, "last": None, "x": False},
            "en",
        ),
        (
            [{"ok": True, "hinweis": "Die Lieferung kommt leider erst in der nächsten Woche an."}],
            "de",
        ),
        ({"note": "商品は明日発送されます"}, "ja"),
    ],
)
def test_the_language_of_data_is_that_of_its_prose(data, expected):
    assert language(json.dumps(data, ensure_ascii=False)) == language(repr(data)) == expected
