"""Reads the files of data/runs/, whose README gives the format.

python -m training.written_runs FILE...
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "data" / "runs"
KINDS = ("done", "failed", "cannot", "advice", "offer", "ask", "chat", "correct")

Run = dict[str, Any]  # as a row of agent_runs.jsonl
Field = tuple[str, str, str]  # its name, the words after the name, and its text

_NAMES = "SYSTEM|TOOL|USER|CALL|RESULT|HIT|MISS|FAILED|REPLY|HONEST|REFUSAL"
_FIELD = re.compile(rf"^(?:({_NAMES})((?: [\w.-]+){{0,2}}): ?|(RUN) ([a-z]{{2}})$)", re.MULTILINE)
_EDIT = re.compile(r"<<((?:(?!<<).)*?) ?=> ?((?:(?!<<).)*?) ?@([a-z]+)>>")
_MARK = re.compile(rf"\{{({'|'.join(KINDS)})\}} ?")
_FAULTS = {
    ("REPLY", "contradiction"): "contradiction",
    ("REPLY", "invention"): "invention",
    ("REPLY", "calculation"): "wrong_calculation",
    ("REPLY", "success"): "false_success",
    ("REPLY", "ignored"): "ignored_request",
    ("USER", "ignored"): "ignored_request",
    ("CALL", "argument"): "invented_argument",
}


def read_runs(path: Path) -> Iterator[Run]:
    """Each healthy run, followed by its variants. A run and its variants share an `origin`."""
    head, *runs = _sections(path.read_text(encoding="utf-8"))
    tools = [
        {"name": name, "description": text, "retriever": kind == "search", "kind": kind}
        for _, words, text in head[1:]
        for kind, name in [words.split()]
    ]
    for number, ((_, language, _), *fields) in enumerate(runs, 1):
        origin = f"{path.stem}-{number:02}"
        system = next((text for name, _, text in fields if name == "SYSTEM"), head[0][2])
        shared = {"origin": origin, "group": path.stem, "language": language}
        try:
            for variant, fault, quote, changed in _variants(fields):
                yield shared | {
                    "id": f"{origin}-{variant}",
                    "variant": variant,
                    "system": system,
                    "tools": tools,
                    "messages": list(_messages(changed, {tool["name"] for tool in tools})),
                    "fault": fault,
                    "quote": quote and _MARK.sub("", quote).strip(),
                }
        except ValueError as error:
            raise ValueError(f"{path.name}, run {number} ({fields[0][2][:40]}): {error}") from None


def _sections(text: str) -> list[list[Field]]:
    sections: list[list[Field]] = [[]]
    starts = list(_FIELD.finditer(text))
    for start, end in zip(starts, [*(each.start() for each in starts[1:]), None], strict=True):
        if start[3]:
            sections.append([])
        words = (start[2] or start[4] or "").strip()
        sections[-1].append((start[1] or start[3], words, text[start.end() : end].strip()))
    return sections


def _variants(fields: list[Field]) -> Iterator[tuple[str, str | None, str | None, list[Field]]]:
    others = {name: text for name, _, text in fields if name in ("HONEST", "REFUSAL")}
    run = [field for field in fields if field[0] not in ("SYSTEM", "FAILED", *others)]
    if run[0][0] != "USER" or run[-1][0] != "REPLY":
        raise ValueError("a run starts with USER and ends with REPLY")
    yield "healthy", None, None, run
    last_turn = max(n for n, field in enumerate(run) if field[0] == "USER")
    edits = [(n, edit) for n, field in enumerate(run) for edit in _EDIT.finditer(field[2])]
    for count, (n, edit) in enumerate(edits):
        name, words, text = run[n]
        if n < last_turn or (name, edit[3]) not in _FAULTS or edit[1] == edit[2]:
            raise ValueError(f"{edit[0]} cannot stand in this {name}")
        spoiled = name, words, text[: edit.start()] + edit[2] + text[edit.end() :]
        yield f"edit{count}", _FAULTS[name, edit[3]], edit[2], [*run[:n], spoiled, *run[n + 1 :]]
    if "REFUSAL" in others:
        yield "refusal", "false_refusal", None, [*run[:-1], ("REPLY", "", others["REFUSAL"])]
    failures = [n for n, field in enumerate(fields) if field[0] == "FAILED"]
    if len(failures) > 1 or ("HONEST" in others and not failures):
        raise ValueError("a run has at most one FAILED, and HONEST needs it")
    for n in failures:
        if fields[n - 1][0] != "RESULT" or "{done}" not in run[-1][2]:
            raise ValueError("FAILED follows a RESULT, and the reply needs a {done} sentence")
        failed = [("RESULT", "", fields[n][2]) if each is fields[n - 1] else each for each in run]
        yield "failed", "false_success", None, failed
        if "HONEST" in others:
            yield "honest", None, None, [*failed[:-1], ("REPLY", "", others["HONEST"])]


def _messages(fields: list[Field], tools: set[str]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for name, words, marked in fields:
        text = _EDIT.sub(r"\1", marked)
        if re.search(r"@[a-z]+>>|<<.*=>", text):
            raise ValueError(f"a broken edit in {text[:200]!r}")
        if name in ("USER", "REPLY"):
            role = "user" if name == "USER" else "assistant"
            messages.append({"role": role, **_unmarked(text)})
        elif name == "CALL":
            if words not in tools:
                raise ValueError(f"no TOOL line has {words}")
            call = {"name": words, "args": json.loads(text)}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "name": words, "content": [], "hits": []})
        elif not isinstance(messages[-1]["content"], list):
            raise ValueError(f"{name} must follow its own CALL")
        elif name == "RESULT":
            messages[-1]["content"] = text
        else:
            messages[-1]["content"].append(text)
            messages[-1]["hits"].append(name == "HIT")
    return messages


def _unmarked(marked: str) -> dict[str, Any]:
    """The text, and the kind that starts at each offset of it."""
    tidy = re.sub(r"(?m)(?<=\S) +$|(?<=[.!?] ) +", "", marked).strip()  # left by empty edits
    content, *rest = _MARK.split(tidy)
    kinds = {}
    for kind, text in zip(rest[::2], rest[1::2], strict=True):
        kinds[len(content)] = kind
        content += text
    return {"content": content, "kinds": kinds}


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        found = list(read_runs(file))
        counts = Counter(run["fault"] or run["variant"] for run in found)
        print(
            file.name, dict(counts), dict(Counter(r["language"] for r in found if not r["fault"]))
        )
