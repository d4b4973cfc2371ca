"""`correctness` on answers in JSON. Exact fields need no model."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import otel_agent_eval as oae
from otel_agent_eval import feedback

pytestmark = pytest.mark.quick


BOOKING = {"guest": {"name": "Ivo Lund", "adults": 2}, "nights": [3, 4], "paid": True}


def scored(answer, expected=BOOKING):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return feedback.correctness()(
        oae.Trace.from_texts(input="Book it.", output=text), expected=expected
    )


@pytest.mark.parametrize(
    "answer",
    [
        dict(reversed(BOOKING.items())),
        BOOKING | {"note": "late arrival"},
        BOOKING | {"guest": {"adults": 2.0, "name": "ivo  lund"}},
        f"Here it is:\n```json\n{json.dumps(BOOKING, indent=4)}\n```",
    ],
)
def test_order_spacing_and_extra_fields_do_not_matter(answer):
    assert scored(answer).value == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"guest": {"name": "Ivo Lind", "adults": 2}}, 'guest.name is "Ivo Lind", not "Ivo Lund"'),
        ({"guest": {"name": "Ivo Lund"}}, "the answer has no guest.adults"),
        ({"nights": [3, 5]}, "nights[1] is 5, not 4"),
        ({"nights": [3]}, "nights is [3], not [3,4]"),
        ({"paid": 1}, "paid is 1, not true"),
    ],
)
def test_a_wrong_field_fails_and_is_named(change, reason):
    score = scored(BOOKING | change)

    assert (score.value, score.reason) == (0, reason)


def test_a_list_in_another_order_is_unsure():
    score = scored(BOOKING | {"nights": [4, 3]})

    assert score.value < 0.5
    assert score.details["unsure"]


def test_a_field_of_prose_is_compared_by_meaning():
    expected = {"policy": "Dogs may travel on deck."}
    answers = ("You can bring a dog on deck.", "Dogs are not allowed on deck.")

    right, wrong = (scored({"policy": text}, expected).value for text in answers)

    assert wrong < 0.5 < right


LEAVES = st.none() | st.booleans() | st.integers(-99, 99) | st.text("ab", max_size=3)
DATA = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text("xyz"), inner))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(DATA)
def test_any_object_agrees_with_itself_however_it_is_written(data):
    expected = {"data": data}

    assert scored(json.dumps(expected, sort_keys=True, indent=1), json.dumps(expected)).value == 1
