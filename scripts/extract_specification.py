"""Regenerate tests/support/elastic/: the subset of Elastic's API specification that tests read.

npm pack @elastic/request-converter
python scripts/extract_specification.py elastic-request-converter-*.tgz

A type is written as a name, or as [kind, ...] for a literal, enum, array, map, union or object.
"""

import json
import sys
import tarfile
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "tests" / "support" / "elastic"
ENDPOINTS = """
    bulk clear_scroll count create delete delete_by_query exists field_caps get get_source index
    info mget msearch scroll search update update_by_query cluster.health indices.create
    indices.delete indices.exists indices.get indices.get_alias indices.get_mapping
    indices.get_settings indices.put_mapping indices.put_settings indices.put_index_template
    indices.forcemerge indices.refresh indices.stats
"""
BUILTIN_TYPES = ("string", "number", "boolean", "null")


def get_qualified_name(name):
    return f"{name['namespace']}.{name['name']}"


class SchemaExtractor:
    def __init__(self, schema):
        self.definitions = {
            get_qualified_name(definition["name"]): definition for definition in schema["types"]
        }
        self.types = {}

    def convert_endpoint(self, endpoint):
        request = self.definitions[get_qualified_name(endpoint["request"])]
        common_parameters = self.definitions["_spec_utils.CommonQueryParameters"]["properties"]
        body = request["body"]
        if body["kind"] == "properties":
            body_type = ["object", self.convert_fields(body["properties"])]
        else:
            body_type = self.convert_value(body["value"]) if body["kind"] == "value" else None
        return {
            "urls": [[url["methods"], url["path"]] for url in endpoint["urls"]],
            "parameters": self.convert_fields(request["query"] + common_parameters)["fields"],
            "body": body_type,
        }

    def convert_value(self, value):
        match value["kind"]:
            case "instance_of":
                return self.convert_reference(value["type"])
            case "array_of":
                return ["array", self.convert_value(value["value"])]
            case "dictionary_of":
                return ["map", self.convert_value(value["value"])]
            case "union_of":
                return ["union", *map(self.convert_value, value["items"])]
            case "literal_value":
                return ["literal", value["value"]]
        return "any"

    def convert_reference(self, reference):
        if reference["namespace"] == "_builtins" and reference["name"] in BUILTIN_TYPES:
            return reference["name"]
        name = get_qualified_name(reference)
        if name not in self.definitions:  # a generic parameter
            return "any"
        if name not in self.types:
            self.types[name] = None  # Stops the recursion of recursive types.
            self.types[name] = self.convert_definition(self.definitions[name])
        return name

    def convert_definition(self, definition):
        if definition["kind"] == "type_alias":
            return self.convert_value(definition["type"])
        if definition["kind"] == "enum":
            return [
                "enum",
                *(name for member in definition["members"] for name in get_names(member)),
            ]
        ancestors = list(self.iter_ancestors(definition))
        object_type = self.convert_fields(
            [field for ancestor in reversed(ancestors) for field in ancestor["properties"]]
        )
        for behavior in (
            behavior for ancestor in ancestors for behavior in ancestor.get("behaviors", ())
        ):
            if behavior["type"]["name"].startswith("AdditionalPropert"):
                object_type["others"] = self.convert_value(behavior["generics"][1])
        if "shortcutProperty" in definition:
            object_type["shortcut"] = definition["shortcutProperty"]
        return ["object", object_type]

    def iter_ancestors(self, definition):
        yield definition
        if parent := definition.get("inherits"):
            yield from self.iter_ancestors(self.definitions[get_qualified_name(parent["type"])])

    def convert_fields(self, fields):
        return {
            "fields": {
                name: self.convert_value(field["type"])
                for field in fields
                for name in get_names(field)
            },
            "required": [
                field["name"] for field in fields if field["required"] and "aliases" not in field
            ],
        }


def get_names(member):
    return [member["name"], *member.get("aliases", ())]


def format_json_members(mapping):
    """Format `mapping` with one entry per line, so that a new release gives a readable diff."""
    encode_compact = json.JSONEncoder(separators=(",", ":")).encode
    return ",\n".join(
        f"{encode_compact(key)}:{encode_compact(mapping[key])}" for key in sorted(mapping)
    )


def main(package):
    with tarfile.open(package) as archive:
        schema, package_json, license_text = (
            archive.extractfile(f"package/{name}").read()
            for name in ("dist/schema.json", "package.json", "LICENSE")
        )
    schema = json.loads(schema)
    extractor = SchemaExtractor(schema)
    endpoints_by_name = {endpoint["name"]: endpoint for endpoint in schema["endpoints"]}
    endpoints = {
        name: extractor.convert_endpoint(endpoints_by_name[name]) for name in ENDPOINTS.split()
    }
    version = json.loads(package_json)["version"]
    credit = (
        "Extracted and reshaped by scripts/extract_specification.py from the Elasticsearch "
        "specification, by Elasticsearch B.V. and contributors, as published in "
        f"@elastic/request-converter {version}. Apache-2.0: see LICENSE."
    )
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    (OUTPUT_DIRECTORY / "LICENSE").write_bytes(license_text)
    (OUTPUT_DIRECTORY / "specification.json").write_text(
        f'{{"credit":{json.dumps(credit)},\n'
        f'"endpoints":{{\n{format_json_members(endpoints)}\n}},\n'
        f'"types":{{\n{format_json_members(extractor.types)}\n}}}}\n',
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
