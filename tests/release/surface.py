"""Describe the routes, settings, commands and metrics as facts, one a line, so that two releases can be compared."""

from prometheus_client.parser import text_string_to_metric_families


def route_facts(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", ()):
                yield from _fields(f"{route} takes {parameter['name']}", parameter["schema"], openapi)
            bodies = {"takes": operation.get("requestBody", {}), "gives": operation["responses"].get("200", {})}
            for verb, body in bodies.items():
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                yield from _fields(f"{route} {verb} body", schema, openapi)


def setting_facts(settings_class):
    schema = settings_class.model_json_schema()
    return _fields("setting", schema, schema)


def _fields(name, schema, document):
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        schema = target
    yield name
    yield from (
        f"{name} may be {value!r}" for value in schema.get("enum", [schema["const"]] if "const" in schema else ())
    )
    for option in schema.get("anyOf", ()):
        yield from _fields(name, option, document)
    for field, inner in schema.get("properties", {}).items():
        yield from _fields(f"{name}.{field}", inner, document)
    for inner in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ):
        if inner:
            yield from _fields(f"{name}.*", inner, document)


def command_facts(program):
    for name, command in program.commands.items():
        yield f"turnout {name}"
        yield from (f"turnout {name} {flag}" for parameter in command.params for flag in parameter.opts)


def metric_facts(exposition):
    for family in text_string_to_metric_families(exposition):
        if not family.name.endswith("_created"):
            yield f"metric {family.name} is a {family.type}"
            for sample in family.samples:
                yield from (f"metric {family.name} has {label}" for label in sample.labels)
