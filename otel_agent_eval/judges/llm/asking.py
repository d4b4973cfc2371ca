"""Puts one question to a chat model: from the cache if it can, and again if the reply is bad."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from string import Template
from typing import Any

from otel_agent_eval.conventions.prices import cost_usd
from otel_agent_eval.conventions.suppression import untraced
from otel_agent_eval.judges import cache, usage
from otel_agent_eval.judges.cache import fingerprint
from otel_agent_eval.judges.errors import NoVerdict
from otel_agent_eval.judges.llm.chat import Chat, Completion, Messages
from otel_agent_eval.judges.llm.replies import AnyForm, BadReply, read_reply

_ATTEMPTS = 3


@lru_cache
def prompt(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()


def ask(chat: Chat, task: str, material: Mapping[str, Any], form: type[AnyForm]) -> AnyForm | None:
    """The filled form. None only on a dry run."""
    schema = form.model_json_schema()
    frame = Template(prompt("frame")).substitute(task=task, schema=json.dumps(schema))
    # As JSON strings, judged text has no delimiter that it could close.
    data = json.dumps(material, ensure_ascii=False).encode(errors="replace").decode()
    messages = [{"role": "system", "content": frame}, {"role": "user", "content": data}]
    ids = [item["id"] for key in ("claims", "chunks") for item in material.get(key, ())]
    evidence_ids = [item["id"] for item in material.get("evidence", ())]

    key = chat.cache_scope and fingerprint(chat.name, chat.parameters, chat.cache_scope, messages)
    if key and (cached := cache.get(key)):
        with suppress(BadReply):
            filled = read_reply(cached, form, ids, evidence_ids)
            usage.count_cached_call()
            return filled
    if usage.is_dry_run():
        usage.estimate_call(chat.model, len(frame) + len(data), verdicts=len(ids) or 1)
        return None

    correction: Messages = []
    for _ in range(_ATTEMPTS):
        completion = _complete(chat, [*messages, *correction], schema)
        try:
            if completion.problem:
                raise BadReply(completion.problem)
            filled = read_reply(completion.text, form, ids, evidence_ids)
        except BadReply as bad:
            # At temperature 0 the same request would get the same reply.
            problem = str(bad)
            correction = [
                {"role": "assistant", "content": completion.text[:2000] or "(nothing)"},
                {"role": "user", "content": Template(prompt("again")).substitute(problem=problem)},
            ]
            continue
        if key:
            cache.put(key, filled.model_dump())
        return filled
    raise NoVerdict(
        f"{chat.name} gave no usable reply in {_ATTEMPTS} tries: {problem}", completion.text
    )


def _complete(chat: Chat, messages: Messages, schema: dict[str, Any]) -> Completion:
    with untraced():
        completion = chat.complete(messages, schema)
    tokens = completion.input_tokens, completion.output_tokens
    cost = cost_usd(chat.model, *tokens, cache_read_tokens=completion.cached_input_tokens)
    usage.count_call(*tokens, cost)
    return completion
