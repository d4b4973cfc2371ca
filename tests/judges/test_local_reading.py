"""How the local judge reads numbers and languages. No model runs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from otel_agent_eval.judges.local.quantities import is_computed, mismatch, quantities, respelled

from otel_agent_eval.judges.local.languages import language

pytestmark = pytest.mark.quick


def one(text):
    (quantity,) = quantities(text)
    return quantity


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("$1.2B", "1.2 billion dollars"),
        ("EUR 75,000", "€75k"),
        ("two years", "24 months"),
        ("90 minutes", "1.5 hours"),
        ("5 kilometres", "5 km"),
        ("4:30 p.m.", "16:30"),
        ("15%", "0.15"),
        ("about 1,300", "1297"),
        ("minus 5 degrees", "-5"),
    ],
)
def test_spellings_of_one_amount_are_equal(first, second):
    assert one(first).equals(one(second))


@pytest.mark.parametrize(
    ("claimed", "known"),
    [("over $100", "over $50"), ("about 200 kg", "150 kg"), ("$1 million", "$1.4 million")],
)
def test_a_round_number_does_not_stand_for_a_far_one(claimed, known):
    assert not one(claimed).equals(one(known))


@pytest.mark.parametrize(
    ("claimed", "known"),
    [
        ("12 oz", "12 g"),
        ("3 weeks", "3 days"),
        ("£40", "40 euros"),
        ("6:15 am", "18:15"),
        ("20°F", "20°C"),
        ("2 TB", "2 GB"),
    ],
)
def test_the_same_digits_with_another_unit_are_a_mismatch(claimed, known):
    assert mismatch(one(claimed), [one(known)]) == one(known)
    assert mismatch(one(claimed), [one(known), one(claimed)]) is None


@pytest.mark.parametrize("text", ["5 bags", "3 in stock", "200 points", "2 a day", "4 cars"])
def test_a_plain_word_is_no_unit(text):
    assert one(text).unit == ""


@settings(derandomize=True)
@given(st.integers(1, 10**9), st.sampled_from(["{} kg", "${}", "{} days", "{}"]))
def test_respelling_changes_the_form_of_a_number_and_never_its_value(number, form):
    source, claim = form.format(number), form.format(f"{number:,}")
    assert respelled(claim, source) == source
    other = form.format(f"{number + 1:,}")
    assert respelled(other, source) == other


def test_a_result_is_checked_against_its_operands():
    operands = quantities("3 nights at $80 and a fee of $25")
    assert is_computed(one("$265"), operands)
    assert not is_computed(one("$275"), operands)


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
