"""A short way to write JSON Schemas and OpenAPI operations."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Schema = dict[str, Any]
Fields = Mapping[str, Schema]
Security = list[dict[str, list[str]]]

JSON, FORM, HTML = "application/json", "application/x-www-form-urlencoded", "text/html"

TEXT: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer"}
NUMBER: Schema = {"type": "number"}
BOOLEAN: Schema = {"type": "boolean"}
NULL: Schema = {"type": "null"}
OBJECT: Schema = {"type": "object"}
TRUE = BOOLEAN | {"const": True}
DIGITS = TEXT | {"pattern": "^[0-9]+$"}
UUID = TEXT | {"format": "uuid"}
DATE = TEXT | {"format": "date"}

NAMED: dict[str, Schema] = {}

PUBLIC: Security = []
TERMINAL: Security = [{"cookie": [], "csrf": []}]
ANY_LOGIN: Security = [{"token": []}, *TERMINAL]


def named(name: str, schema: Schema) -> Schema:
    """Puts it among the document's components, and returns a reference to it."""
    NAMED[name] = schema
    return {"$ref": f"#/components/schemas/{name}"}


def note(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}


def like(schema: Schema, example: object) -> Schema:
    return schema | {"examples": [example]}


def text(most: int) -> Schema:
    return TEXT | {"maxLength": most}


def whole(least: int, most: int) -> Schema:
    return INTEGER | {"minimum": least, "maximum": most}


def choice(values: Iterable[str]) -> Schema:
    return TEXT | {"enum": [str(value) for value in values]}


def words(values: str) -> Schema:
    return choice(values.split())


def nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, NULL]}


def array(items: Schema, most: int | None = None) -> Schema:
    return {"type": "array", "items": items} | ({"maxItems": most} if most else {})


def keyed(values: Schema) -> Schema:
    return OBJECT | {"additionalProperties": values}


def each(names: str, schema: Schema) -> dict[str, Schema]:
    return dict.fromkeys(names.split(), schema)


def optional(fields: Fields) -> dict[str, Schema]:
    return {f"{name.rstrip('?')}?": schema for name, schema in fields.items()}


def record(*groups: Fields, **more: Schema) -> Schema:
    """An object. A field is required unless its name ends with a question mark."""
    fields = {name: schema for group in (*groups, more) for name, schema in group.items()}
    properties = {name.rstrip("?"): schema for name, schema in fields.items()}
    return OBJECT | {"properties": properties, "required": [name for name in fields if not name.endswith("?")]}


def json_text(schema: Schema, example: str) -> Schema:
    """A form field that holds JSON."""
    return like(TEXT, example) | {"contentMediaType": JSON, "contentSchema": schema}


def file(media_type: str) -> Schema:
    """A reply that has no envelope."""
    return {"content": {media_type: {}}}


class Operation(NamedTuple):
    method: str
    path: str
    details: dict[str, Any]


def operation(
    route: str,
    summary: str,
    reply: Schema,
    fields: Fields | None = None,
    *,
    about: str = "",
    body: Schema | None = None,
    security: Security = ANY_LOGIN,
    is_repeatable: bool = False,
    others: Mapping[str, str] | None = None,
) -> Operation:
    """`reply` is the envelope's `data`, or a `file`. `body` is a JSON body, and `others` are further statuses.

    Of `fields`, those in braces are in the path. The rest are the form of a POST or PUT, and otherwise the query.
    """
    method, path = route.split()
    rest = dict(fields or {})
    parameters = [_parameter(name, "path", rest.pop(name)) for name in re.findall(r"\{(\w+)\}", path)]
    details: dict[str, Any] = {"operationId": "_".join(re.findall(r"[a-z]+", route.lower())), "summary": summary}
    if body:
        details["requestBody"] = {"required": True, "content": {JSON: {"schema": body}}}
    if body or method in ("GET", "DELETE"):
        parameters += [_parameter(name, "query", schema) for name, schema in rest.items()]
    elif rest:
        form = record(rest)
        details["requestBody"] = {"required": bool(form["required"]), "content": {FORM: {"schema": form}}}
    if is_repeatable:
        parameters.append({"$ref": "#/components/parameters/IdempotencyKey"})
    if "content" not in reply:
        reply = {"content": {JSON: {"schema": record(status=words("success"), data=reply)}}}
    responses = {"200": {"description": "Success"} | reply}
    responses |= {status: {"description": meaning} for status, meaning in (others or {}).items()}
    responses |= {status: {"$ref": f"#/components/responses/{name}"} for status, name in _ERRORS.items()}
    details |= {"description": about, "parameters": parameters, "security": security, "responses": responses}
    return Operation(method.lower(), path, details)


_ERRORS = {"4XX": "Refused", "5XX": "Failed"}


def _parameter(name: str, place: str, schema: Schema) -> dict[str, Any]:
    return {"name": name.rstrip("?"), "in": place, "required": not name.endswith("?"), "schema": schema}
