"""Right values are not accused, and false ones do not pass by chance."""

import json
import random

import pytest

from otel_agent_eval.values import Ledger

pytestmark = pytest.mark.quick

PROMPT = "You help customers. Today is Tuesday, 3 March 2026. We are open Monday to Friday."
FARES = {"fare": 152, "onward_fare": 103, "bag_fee": 50, "insurance_fee": 30, "bags": 2, "seats": 3}


def check(evidence, *sentences, prompt=PROMPT):
    text = evidence if isinstance(evidence, str) else json.dumps(evidence)
    return {each.text: each for row in Ledger([prompt, text]).check(sentences) for each in row}


@pytest.mark.parametrize(
    ("evidence", "sentence"),
    [
        ({"balance": 120.4}, "If you pay $100 now, $20.40 remains."),
        ({"price": "$80"}, "With a 15% tip on $80 you'd pay $92."),
        ({"renews": "2026-03-12"}, "It renews on March 12, so cancel by March 9."),
        ({"start": "2026-03-05T19:00:00Z"}, "In Fiji that is March 6 at 7:00 AM."),
        ({"opens": "07:00"}, "We open at 7:00 AM, and the talk is at 7:00 PM."),
        ({"low": "-3 °C"}, "It will be 3 °C below zero."),
        ({"low": "-3 °C"}, "It will be minus 3 °C."),
        ("The 2024 gala was on Saturday, June 8.", "The gala was on Saturday, June 8."),
        ({"due": "2026-03-08"}, "March 8 is 5 days from now and 3 days before payday."),
        ({"start": "19:00", "opens": "06:30"}, "C'est réservé pour 19 h."),
        ("Drop a course by 19 March 2026.\nOrder gowns six weeks ahead.", "Exams end on 26 March."),
        (FARES, "Total: $152 x 2 + $30 = $304 + $30 = $334"),
        ({"price": 33.33, "seats": 3}, "3 x $33.33 = $100.00"),
    ],
)
def test_what_may_be_right_is_not_called_wrong(evidence, sentence):
    statuses = {each.status for each in check(evidence, sentence).values()}
    assert statuses
    assert "wrong" not in statuses


@pytest.mark.parametrize(
    ("evidence", "text"),
    [
        ({"duration": "PT7H25M"}, "7 hours 25 minutes"),
        ({"createdAt": 1773046400000}, "March 9"),
        ({"price": 2714.51}, "$2714"),
        ({"start": "19:00"}, "19 h"),
    ],
)
def test_the_forms_of_programs_and_of_people_meet(evidence, text):
    assert check(evidence, f"It is around {text}.")[text].status == "found"


@pytest.mark.parametrize(
    ("evidence", "sentence", "text", "working"),
    [
        ({"capacity": 80, "enrolled": 80}, "Seats left: 0", "0", "80 - 80 is 0"),
        ({"amount": 120, "paid": 120}, "You owe $0.00.", "$0.00", "120 - 120 is 0"),
        ({"temp": 21}, "It is 21 °C (70 °F).", "70 °F", "21 °C is 69.80 °F"),
        ({"usd": 250, "rates": {"EUR": 0.9214}}, "$250 is €230.35.", "€230.35", "is 230.35"),
        (
            {"departs": "2026-05-20T08:05:00-04:00", "arrives": "2026-05-20T20:00:00+01:00"},
            *("The flight takes 6 hours 55 minutes.", "6 hours 55 minutes", "is 415 minutes"),
        ),
        (
            [{"leaves": "19:00", "lands": "21:30"}, {"leaves": "22:15", "lands": "03:40"}],
            "You leave at 7:00 PM and land at 3:40 AM, so the trip takes 8 hours 40 minutes.",
            *("8 hours 40 minutes", "19:00 to 03:40 is 520 minutes"),
        ),
        ({"cost": "$630 a week"}, "It is $630 a week, or $90 a day.", "$90", "630 / 7 is 90"),
    ],
)
def test_a_right_result_is_derived(evidence, sentence, text, working):
    checked = check(evidence, sentence)[text]
    assert checked.status == "derived"
    assert working in checked.working


def test_an_equation_is_checked_as_it_is_written():
    sentence = "Extras: 2 bags \u00d7 $50 (each) - $30 = {}"
    assert check(FARES, sentence.format("$70"))["$70"].working == "2 x 50 - 30 is 70"
    # 50 + 30 would give it.
    assert check(FARES, sentence.format("$80"))["$80"].working == "2 x 50 - 30 is 70, not 80"


def test_nothing_is_left_only_of_equal_numbers():
    assert check({"capacity": 80, "enrolled": 79}, "Seats left: 0")["0"].status == "unknown"


def test_a_small_term_of_an_earlier_result_counts_if_the_digits_are_exact():
    texts = [
        PROMPT,
        json.dumps({"cards": {"gift": {"balance": 23}, "visa": {"limit": 900}}}),
        *(json.dumps({"items": [{"price": 31.2 * n}, {"price": 88.15 + n}]}) for n in (1, 2, 3)),
        json.dumps({"refund": 742.63}),
    ]
    ((_, total),) = Ledger(texts).check(["The $742.63 goes on your card, bringing it to $765.63."])
    assert total.working == "742.63 + 23 is 765.63"


def test_the_rows_of_a_table_are_worked_out_alike():
    rows = [{"capacity": 80, "enrolled": 61}, {"capacity": 45, "enrolled": 39, "room": 13}]
    checked = check(rows, "Size: 80, Seats left: 19", "Size: 45, Seats left: 6")
    assert [checked[n].working for n in ("19", "6")] == ["80 - 61 is 19", "45 - 39 is 6"]


def test_a_small_count_takes_no_two_steps():
    chance = random.Random(4)
    for _ in range(30):
        fields = {name: chance.randrange(13, 90) for name in ("age", "page", "size", "score")}
        count = str(chance.randrange(2, 13))
        assert ";" not in (check(fields, f"It has {count} parts.")[count].working or "")


@pytest.mark.parametrize(
    ("evidence", "sentence", "text"),
    [
        ({"on": "2026-03-09"}, "It is on Tuesday, March 10.", "March 10"),
        ({"on": "2026-03-06"}, "Drop it by Friday, March 13.", "March 13"),
        ({"rows": list("abcde"), "total": 41}, "All five cost $5.", "$5"),
    ],
)
def test_what_only_happens_to_fit_is_not_derived(evidence, sentence, text):
    assert check(evidence, sentence)[text].status != "derived"


def test_a_weekday_that_the_user_names_may_be_next_week():
    assert check("Book it for Friday.", "It is on March 13.")["March 13"].status == "derived"


def test_empty_texts_change_only_the_indexes():
    texts = ["Bags are $50 each.", "I have 3 bags.", json.dumps({"fare": 152})]
    sentences = ["The bags cost $150.", "With the $152 fare the total is $312."]
    plain = Ledger(texts).check(sentences)
    spaced = Ledger([each for text in texts for each in ("", text)]).check(sentences)
    assert [each.status for row in plain for each in row] == ["derived", "found", "wrong"]
    for a, b in zip(sum(plain, []), sum(spaced, []), strict=True):  # noqa: RUF017
        assert (a.working, [(2 * n + 1, t) for n, t in a.sources]) == (b.working, [*b.sources])


def test_a_long_list_of_measures_is_searched_in_any_unit():
    rows = [{"weight_kg": 100 + 10 * n} for n in range(300)] + [{"weight_kg": 23}]
    checked = check(rows, "One weighs 50 lb, one 1,500 kg and one 61 lb.")
    assert [each.status == "found" for each in checked.values()] == [True, True, False]


def test_an_integer_too_long_to_print_is_passed_over():
    assert check(f"[0x{'f' * 5000}, 41]", "It is 41.")["41"].status == "found"
