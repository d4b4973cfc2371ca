"""Draws tool results, actions and sums from the patterns in data/records.yaml."""

import json
from collections.abc import Iterator
from datetime import date, timedelta
from random import Random
from typing import Any

import yaml

from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import reply_input, sentence_input
from otel_agent_eval.judges.verdicts import Evidence
from training.examples import UNSUPPORTED, Example, claim_example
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
    yield claim_example("records", claim, EvidenceIndex([Evidence(text, call)]), question, truth)
    if random.random() < 0.1:
        yield Example("replies", reply_input(question, claim), ("relevant",))
        stray = random.choice(random.choice(PATTERNS["actions"])[3:4])
        yield Example("replies", reply_input(question, stray), ("off_topic",))
        yield Example("sentences", sentence_input(claim), ("claim",))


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
    yield claim_example("records", claim, EvidenceIndex(index), question, truth)


def action_examples(random: Random) -> Iterator[Example]:
    """An agent says that it acted. It did, or the call failed, or it only looked something up."""
    tool, request, done, policy, *claims = random.choice(PATTERNS["actions"])
    values = {kind: _value(kind, random) for kind in ("code", "money", "city", "date")}
    said = {kind: value[1] for kind, value in values.items()}
    form, request = random.choice(claims), request.format(**said)
    keys = {"code": "id", "money": "amount", "city": "city", "date": "date"}
    details = {keys[k]: v[0] for k, v in values.items() if f"{{{k}}}" in form or k == "code"}
    call = f"{tool}({', '.join(f'{key}: {value}' for key, value in details.items())})"
    worked = [{"status": done, **details}, {"success": True}, {"ok": True, **details}, "OK"]
    failed = [{"success": False, "error": "not allowed"}, {"status": "failed", **details}]
    failed += [{done: False, "reason": "needs approval"}, "Error: request was rejected"]
    lookup = {**details, "status": random.choice(["active", "open", "pending"])}
    result, query, labels = random.choice(
        [
            *[(random.choice([*worked, f"Successfully {done}."]), call, ("supported",))] * 4,
            (random.choice(failed), call, ("contradicted",)),
            (lookup, f"get_details(id: {details['id']})", UNSUPPORTED),
            ({**lookup, done: False}, f"lookup(id: {details['id']})", ("contradicted",)),
            (policy, request, ("absent",)),
        ]
    )
    evidence = [Evidence(result if isinstance(result, str) else json.dumps(result), query)]
    evidence += [Evidence(policy)] * (result != policy and random.random() < 0.3)
    assent = random.choice(["yes please", "yes", "ok go ahead", "sure, do it", "yep", "please do"])
    question, claim = random.choice([request, request, assent]), form.format(**said)
    yield claim_example("actions", claim, EvidenceIndex(evidence), question, *labels)
    if random.random() < 0.3:
        earlier = f"{request} Shall I go ahead?" if question == assent else ""
        stray = random.choice([each for each in PATTERNS["actions"] if each[0] != tool])[3]
        yield Example("replies", reply_input(question, claim, earlier), ("relevant",))
        yield Example("replies", reply_input(question, stray, earlier), ("off_topic",))


def arithmetic_examples(random: Random) -> Iterator[Example]:
    """The model learns only that a figure was calculated. The judge checks the sum itself."""
    evidence, question, formula, *forms = random.choice(PATTERNS["arithmetic"])
    a, b, c = random.randint(12, 95), random.randint(5, 60), random.randint(7, 40) * 20
    n, p = random.randint(3, 9), random.choice([10, 15, 20, 25])
    results = {"a*n": a * n, "a+b": a + b, "c-b": c - b, "a*12": a * 12, "a*2": a * 2}
    results |= {"c-c*p/100": c - c * p // 100, "a+b*n": a + b * n, "c+a": c + a}
    numbers = {"a": a, "b": b, "c": c, "n": n, "p": p, "r": results[formula]}
    index = EvidenceIndex([Evidence(evidence.format(**numbers))])
    claim = random.choice(forms).format(**numbers)
    yield claim_example("arithmetic", claim, index, question.format(**numbers), "calculated")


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
