"""A misspelt field in a JSON request is an error, and never selects the field's default."""

import pytest

from tests.support.platform import api_client


def iterate_object_schemas(schema, definitions):
    """Yield each schema with named properties in `schema`, following references."""
    if isinstance(schema, dict):
        if reference := schema.get("$ref"):
            schema = definitions[reference.rpartition("/")[2]]
        if "properties" in schema:
            yield schema
        schema = list(schema.values())
    for child in schema if isinstance(schema, list) else ():
        yield from iterate_object_schemas(child, definitions)


def test_every_json_request_model_rejects_unknown_fields(client):
    specification = client.get("/api/v1/openapi.json").json
    bodies = [
        operation.get("requestBody", {}).get("content", {}).get("application/json")
        for operations in specification["paths"].values()
        for operation in operations.values()
    ]

    schemas = list(iterate_object_schemas(bodies, specification["components"]["schemas"]))

    assert len(schemas) > 30
    assert [s["title"] for s in schemas if s.get("additionalProperties") is not False] == []


@pytest.mark.parametrize(
    ("path", "field"), [("tracks/demo/pause", "pause"), ("submissions/1/hide", "hide")]
)
def test_request_changes_nothing_when_field_is_misspelt(new_contest, app, path, field):
    competition = new_contest()
    competition.alice.submit()
    organizer = api_client(app, competition.organizer)

    response = organizer.post(f"/api/v1/{path}", json={field: False})

    assert response.is_json and 400 <= response.status_code < 500
    assert field in response.json["message"]
    assert organizer.get("/api/v1/tracks/demo").json["paused"] is False
    assert organizer.get("/api/v1/submissions/1").json["hidden"] is False
