"""Validates requests against Elastic's API specification, to catch OpenSearch-only features.

To use another endpoint, add it to scripts/extract_specification.py and run that script.
"""

import json
import re
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

SPECIFICATION = json.loads((Path(__file__).parent / "elastic/specification.json").read_bytes())
TYPES = SPECIFICATION["types"]
SETTINGS = "indices._types.IndexSettings"
ROUTES = [
    (methods, re.compile(re.sub(r"{\w+}", "[^/]+", path.replace("{index}", "[^_/][^/]*"))), name)
    for name, endpoint in SPECIFICATION["endpoints"].items()
    for methods, path in endpoint["urls"]
]
PRIMITIVE_TYPES = {"string": str, "number": int | float, "boolean": bool, "null": type(None)}


def find_violations(method, target, body=b""):
    """Return the specification violations of a request for `target`, a path with its query."""
    url = urlsplit(target)
    matches = [
        name for methods, path, name in ROUTES if method in methods and path.fullmatch(url.path)
    ]
    if not matches:
        return [f"unknown endpoint {method} {url.path}"]
    name = matches[0]
    endpoint, violations = SPECIFICATION["endpoints"][name], []
    for key, value in parse_qsl(url.query, keep_blank_values=True):
        if key in endpoint["parameters"]:
            violations += check_value(value, endpoint["parameters"][key], f"{name}?{key}")
        else:
            violations.append(f"{name}: unknown parameter {key}")
    if name == "bulk":
        violations += check_bulk(body.splitlines())
    elif name == "msearch":
        violations += check_searches(body.splitlines())
    elif body and endpoint["body"] is None:
        violations.append(f"{name}: takes no body")
    elif body:
        violations += check_value(json.loads(body), endpoint["body"], name)
    return violations


def check_bulk(lines):
    violations, lines = [], iter(lines)
    for line in lines:
        violations += check_line(line, "_global.bulk.OperationContainer")
        (operation,) = json.loads(line)
        if operation == "update":
            violations += check_line(next(lines), "_global.bulk.UpdateAction")
        elif operation != "delete":
            next(lines)
    return violations


def check_searches(lines):
    schemas = "_global.msearch.MultisearchHeader", "_global.search._types.SearchRequestBody"
    return [
        violation
        for index, line in enumerate(lines)
        for violation in check_line(line, schemas[index % 2])
    ]


def check_line(line, schema):
    # Normalize numbers, so that thousands of lines share one cache entry.
    return check_normalized_line(
        re.sub(rb"\\u....|(\d+)", lambda match: b"1" if match[1] else match[0], line), schema
    )


@cache
def check_normalized_line(line, schema):
    return check_value(json.loads(line), schema, schema)


def check_value(value, schema, field_path):
    match schema:
        case "any":
            return []
        case str() if schema in PRIMITIVE_TYPES:
            is_valid = isinstance(value, PRIMITIVE_TYPES[schema]) or is_stringified(value, schema)
        case str():
            return (check_settings if schema == SETTINGS else check_value)(
                value, TYPES[schema], field_path
            )
        case ["literal" | "enum", *allowed]:
            is_valid = value in allowed or json.dumps(value) in allowed
        case ["array", item] if isinstance(value, list):
            return [
                violation
                for element in value
                for violation in check_value(element, item, field_path)
            ]
        case ["map", item] if isinstance(value, dict):
            return [
                violation
                for key in value
                for violation in check_value(value[key], item, f"{field_path}.{key}")
            ]
        case ["union", *variants]:
            return check_union(value, variants, field_path)
        case ["object", shape]:
            return check_object(value, shape, field_path)
        case _:
            is_valid = False
    return [] if is_valid else [f"{field_path}: {value!r:.40} does not match the schema"]


def is_stringified(value, schema):
    """Return whether the string `value` encodes `schema`, a number or boolean type."""
    pattern = {"number": r"-?\d+(\.\d+)?", "boolean": "true|false"}.get(schema)
    return bool(pattern and isinstance(value, str) and re.fullmatch(pattern, value))


def check_union(value, variants, field_path):
    failures = []
    for variant in variants:
        if not (violations := check_value(value, variant, field_path)):
            return []
        failures.append(violations)
    # The variant with the deepest violation is probably the intended one.
    return min(
        failures,
        key=lambda violations: (len(violations), -violations[0].partition(":")[0].count(".")),
    )


def check_object(value, shape, field_path):
    if not isinstance(value, dict):
        if "shortcut" not in shape:
            return [f"{field_path}: {value!r:.40} is not an object"]
        value = {shape["shortcut"]: value}
    violations = [
        f"{field_path}: {key} is missing" for key in shape["required"] if key not in value
    ]
    for key, item in value.items():
        if schema := shape["fields"].get(key, shape.get("others")):
            violations += check_value(item, schema, f"{field_path}.{key}")
        else:
            violations.append(f"{field_path}: unknown key {key}")
    return violations


def check_settings(value, schema, field_path):
    """Validate the index settings `value`. Unlike the specification, reject unknown keys."""
    violations = []
    for dotted_key, item in value.items():
        for key in reversed(dotted_key.split(".")):
            item = {key: item}
        violations += check_object(item, schema[1] | {"others": None}, field_path)
    return violations
