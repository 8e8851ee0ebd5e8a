import json

import msgspec
import pytest
from jsonschema import Draft202012Validator

from interlock.model.policy import Policy
from interlock.policy.loader import load_policy
from interlock.policy.resolve import seconds, size_in_bytes
from interlock.policy.schema import is_list, policy_schema
from interlock.system.bundled import bundled
from tests.policy.reference import PAGE, current_page


def pairs(model, schema, name=""):
    """Each field of the model, with its schema."""
    if isinstance(model, msgspec.inspect.UnionType):
        yield from pairs(model.types[0], schema, name)
    elif isinstance(model, msgspec.inspect.VarTupleType):
        assert is_list(schema), name
        yield from pairs(model.item_type, schema["items"], name)
    elif isinstance(model, msgspec.inspect.DictType):
        yield from pairs(model.value_type, schema["additionalProperties"], name)
    elif isinstance(model, msgspec.inspect.LiteralType):
        assert set(model.values) == set(schema["enum"]) - {None}, name
    elif isinstance(model, msgspec.inspect.EnumType):
        assert set(model.cls) == set(schema["enum"]), name
    elif isinstance(model, msgspec.inspect.StructType):
        assert {field.name for field in model.fields} == schema["properties"].keys() - {"extends"}, name
        assert {field.name for field in model.fields if field.required} == set(schema.get("required", ()))
        for field in model.fields:
            yield f"{name}.{field.name}", field, schema["properties"][field.name]
            yield from pairs(field.type, schema["properties"][field.name], f"{name}.{field.name}")


def test_the_schema_has_the_keys_choices_and_defaults_of_the_model():
    for name, field, schema in pairs(msgspec.inspect.type_info(Policy), policy_schema()):
        assert schema["description"], name
        default = field.default_factory() if callable(field.default_factory) else field.default
        if "default" in schema:
            read = {"duration": seconds, "size": size_in_bytes}.get(schema.get("x-kind"), lambda same: same)
            assert read(schema["default"]) == json.loads(json.dumps(default)), name
        elif not field.required:
            assert not default or isinstance(default, msgspec.Struct), name
        for example in schema.get("examples", ()):
            Draft202012Validator(schema).validate(example)


def test_the_published_file_is_a_schema_that_editors_can_use():
    schema = json.loads(bundled("schemas", "policy.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid({"egress_allowlist": {"replace": ["a.example"]}})
    assert not Draft202012Validator(schema).is_valid({"tool_tags": {"a": ["locl"]}})


@pytest.mark.parametrize("name", [None, "default"])
def test_the_default_preset_is_the_models_defaults(name):
    assert load_policy(name).policy == Policy()


def test_the_reference_is_current():
    assert PAGE.read_text() == current_page(), "run: python -m tests.policy.reference"
