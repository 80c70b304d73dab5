"""The parts of the OpenAPI document that hold for every route."""

from collections.abc import Callable
from typing import Any

from apiflask import APIFlask
from pydantic import BaseModel

from proactiveval.platform.context import API_PREFIX
from proactiveval.platform.failures import Problem

FAILURE = {
    "description": "Refused or failed. The message names the cause and the fix.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def describe_api(app: APIFlask) -> None:
    app.config.update(
        DESCRIPTION="Send `Authorization: Bearer TOKEN`. Public data needs no token.",
        # APIFlask would name the host of the first request, whatever that claimed to be.
        AUTO_SERVERS=False,
        AUTO_404_RESPONSE=False,
        AUTO_VALIDATION_ERROR_RESPONSE=False,
        AUTO_OPERATION_ID=True,
        SECURITY_SCHEMES={"token": {"type": "http", "scheme": "bearer"}},
    )
    app.spec_processor(_complete)


def describe_body(view: Callable[..., Any], body: type[BaseModel], *media_types: str) -> None:
    """For a view that reads its own body. `blueprint.input` would read it whoever sent it."""
    view.__dict__["_spec"].update(body=body, content_type=list(media_types))


def _complete(document: Any) -> Any:
    paths = {path: item for path, item in document["paths"].items() if path.startswith(API_PREFIX)}
    tags = set()
    for item in paths.values():
        for operation in item.values():
            operation["responses"].update({"4XX": FAILURE, "503": FAILURE})
            operation["tags"] = [
                tag.removeprefix("Api.").replace("_", " ") for tag in operation.get("tags", [])
            ]
            tags.update(operation["tags"])
    document["components"].setdefault("schemas", {})["Problem"] = Problem.model_json_schema()
    return document | {
        "paths": paths,
        "tags": [{"name": tag} for tag in sorted(tags)],
        "security": [{"token": []}, {}],
    }
