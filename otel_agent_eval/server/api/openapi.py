"""The OpenAPI description, made from the types and docstrings of the routes' operations."""

import inspect
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from otel_agent_eval.server import parameters
from otel_agent_eval.server.api.routes import ROUTES, ApiRoute
from otel_agent_eval.service.choosing import METADATA

_PROBLEM = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}


@cache
def description() -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})["post" if route.body else "get"] = _path(route, schemas)
    key = {"type": "http", "scheme": "bearer", "description": "Needed if the server has keys."}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "otel-agent-eval",
            "description": "Records, their scores and people's ratings, from one store.",
            "version": version("otel-agent-eval"),
        },
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {"securitySchemes": {"token": key}, "schemas": schemas},
    }


def _path(route: ApiRoute, schemas: dict[str, Any]) -> dict[str, Any]:
    def content(hint: Any) -> dict[str, Any]:
        schema = TypeAdapter(hint).json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(schema.pop("$defs", {}))
        return {"application/json": {"schema": schema}}

    operation = route.operation
    summary, _, more = (inspect.getdoc(operation) or "").partition("\n\n")
    notes = [more, f"It needs the role {' or '.join(operation.roles)}."]
    if parameters.takes(operation, METADATA):
        notes.append(f"A parameter `{METADATA}KEY=VALUE` also filters by a key of the metadata.")
    described = {
        "operationId": route.operation_id,
        "summary": summary,
        "description": " ".join(notes).strip(),
        "parameters": list(_parameters(route)),
        "responses": {
            "201" if route.body else "200": {
                "description": summary,
                "content": content(operation.signature.return_annotation),
            },
            "default": {
                "description": "What was wrong, with the name of any parameter at fault.",
                "content": {"application/json": {"schema": _PROBLEM}},
            },
        },
    }
    if route.body:
        posted = operation.signature.parameters[route.body].annotation
        described["requestBody"] = {"required": True, "content": content(posted)}
    return described


def _parameters(route: ApiRoute) -> Iterator[dict[str, Any]]:
    for name, each in parameters.named_in(route.operation).items():
        if name.startswith(METADATA):
            continue
        schema = TypeAdapter(each.annotation).json_schema()
        schema = schema.get("anyOf", [schema])[0]  # an address has no null
        yield {
            "name": name,
            "in": "path" if f"{{{name}}}" in route.path else "query",
            "required": each.default is each.empty,
            "description": " ".join(getattr(each.annotation, "__metadata__", ())),
            "schema": schema
            | ({} if each.default in (None, each.empty) else {"default": each.default}),
        }
