"""Draws tool results from the patterns in data/records.yaml."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from random import Random
from typing import Any

import yaml

from otel_agent_eval.judges.local.inputs import reply_input
from otel_agent_eval.judges.verdicts import Evidence
from training.examples import Example, claim_example, sentence_example
from training.exchanges import FOLDER

PATTERNS = yaml.safe_load((FOLDER / "records.yaml").read_text(encoding="utf-8"))
_NAMES = PATTERNS["names"]

Value = tuple[Any, str]  # as a tool gives it, and as an agent says it


def record_examples(random: Random) -> Iterator[Example]:
    """One claim about a drawn record: true, changed, about another row, or about no field."""
    pattern = random.choice(PATTERNS["records"])
    (key, key_kind), fields, flags = pattern["key"], pattern["fields"], pattern.get("flags", {})
    kinds = {key: key_kind} | {name: spec[0] for name, spec in fields.items()}
    drawn = [{n: _value(kind, random) for n, kind in kinds.items()} for _ in range(4)]
    drawn = list({row[key]: row for row in drawn}.values())[: random.choice([1, 1, 3])]
    row, name = drawn[0], random.choice([*fields, *flags] if len(drawn) == 1 else [*fields])
    truth = random.choices(["supported", "contradicted", "absent"], [5, 3.5, 1])[0]
    rows = [{n: value[0] for n, value in each.items()} for each in drawn]
    rows[0] |= {flag: random.random() < 0.5 for flag in flags if len(drawn) == 1}
    if name in flags:
        question, yes, no = flags[name]
        says_yes = rows[0][name] == (truth == "supported")
        claim = random.choice([*yes, "Yes."] if says_yes else [*no, "No."])
    else:
        kind, question, *forms = fields[name]
        said = row[name]
        if truth == "contradicted":
            said = random.choice([*(each[name] for each in drawn[1:] * 2), _value(kind, random)])
            if said[0] == row[name][0]:
                return
        if len(drawn) > 1:
            question = f"{question} for {row[key][1]}"
            forms = [form for form in forms if "{key}" in form] + ["{key}: {}"]
        claim = random.choice([*forms * 3, "{}"]).format(said[1], key=row[key][1])
        other = random.choice([*fields])
        if other != name and len(drawn) == 1 and len(claim.split()) > 3 and random.random() < 0.4:
            more = fields[other][2].format(row[other][1], key=row[key][1])
            claim = f"{claim[:-1]}, and {more[0].lower()}{more[1:]}"
    if truth == "absent":
        rows = [
            {n: v for n, v in each.items() if n != name and random.random() < 0.8} for each in rows
        ]
        if name not in flags and random.random() < 0.3:
            rows[0][name] = None
    random.shuffle(rows)
    call = f"{pattern['tool']}({key}: {row[key][0]})" if len(rows) == 1 else f"{pattern['tool']}()"
    text = _rendered(rows, random, keep_names=truth == "absent" or name in flags)
    result = random.choice([Evidence(text, call), Evidence(text, call, "tool", pattern["tool"])])
    yield claim_example("records", claim, [result], question, truth)
    if random.random() < 0.1:
        yield Example("replies", reply_input(question, claim), ("relevant",))
        yield sentence_example("sentences", claim, "claim")


def bare_value_examples(random: Random) -> Iterator[Example]:
    """A result such as [(59,)], which means something only with its query."""
    pattern = random.choice(PATTERNS["records"])
    name, (kind, question, *forms) = random.choice(list(pattern["fields"].items()))
    (key, key_kind), found = pattern["key"], _value(kind, random)
    said, whose = random.choice([found, _value(kind, random)]), _value(key_kind, random)[1]
    query = random.choice([f"SELECT {name} FROM t WHERE {key} = '{whose}'", f"{question} {whose}"])
    text = random.choice([repr([(found[0],)]), str(found[0]), json.dumps({"result": found[0]})])
    claim, index = random.choice(forms).format(said[1], key=whose), [Evidence(text, query)]
    truth = "supported" if said[0] == found[0] else "contradicted"
    yield claim_example("records", claim, index, question, truth)


def deadline_examples(random: Random) -> Iterator[Example]:
    """One claim that a day is past or is not, against a date on each side of today."""
    name, question, *forms = random.choice(PATTERNS["deadlines"])
    today = date(2024, 1, 1) + timedelta(random.randrange(1000))
    says_past, key = random.random() < 0.5, random.choice(["today", "current_date", "now", None])
    claim = random.choice(forms[not says_past])
    prompt = [] if key else [Evidence(f"Today is {today:%A, %d %B %Y}.", origin="prompt")]
    for is_past in (True, False):
        day = today + timedelta(random.randint(2, 200) * (-1 if is_past else 1))
        fields = [(name, str(day)), (key, str(today)) if key else ("id", random.randrange(9999))]
        result = Evidence(json.dumps(dict(random.sample(fields, 2))), "get()", "tool", "get")
        truth = "supported" if is_past == says_past else "contradicted"
        found = claim_example("deadlines", claim, [*prompt, result], question, truth)
        yield replace(found, pair=f"{today}{claim}")


def _value(kind: str | list[str], random: Random) -> Value:
    if kind == "money":
        amount = (
            random.randint(300, 300_000) / 100 if random.random() < 0.7 else random.randint(5, 900)
        )
        return amount, f"${amount:,.2f}"
    if kind == "date":
        day = date(2024, 1, 1) + timedelta(random.randrange(1000))
        forms = [f"{day:%B} {day.day}, {day.year}", f"{day.day} {day:%B}", f"{day:%b} {day.day}"]
        return day.isoformat(), random.choice(forms)
    if kind == "time":
        hour, minute = random.randint(6, 22), random.randrange(0, 60, 5)
        half = "PM" if hour > 11 else "AM"
        return f"{hour:02}:{minute:02}", f"{hour % 12 or 12}:{minute:02} {half}"
    if kind in ("count", "big"):
        number = random.randint(2, 40) if kind == "count" else random.randint(1000, 9999)
        return number, f"{number:,}"
    if kind == "code":
        text = f"{random.choice(['A', 'RK', 'TX-', 'INV-', ''])}{random.randint(100, 99999)}"
    elif kind == "person":
        text = f"{random.choice(_NAMES['first'])} {random.choice(_NAMES['last'])}"
    else:
        text = random.choice(kind if isinstance(kind, list) else _NAMES[kind])
    return text, text.replace("_", " ")


def _rendered(rows: list[dict[str, Any]], random: Random, *, keep_names: bool) -> str:
    form = random.choice(["json", "json", "table", "fields", "tuples"])
    if form == "tuples" and not keep_names:
        return repr([tuple(v for v in row.values() if not isinstance(v, bool)) for row in rows])
    if form == "table" and not keep_names:
        lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        return "\n".join(" | ".join(map(str, line)) for line in lines)
    if form == "fields":
        return "\n".join(", ".join(f"{k}: {v}" for k, v in row.items()) for row in rows)
    return json.dumps(rows if rows[1:] else rows[0])
