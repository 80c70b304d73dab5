"""Any server with OpenAI's chat completions as a judge: OpenAI, vLLM, llama.cpp and others."""

import base64
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue, ValidationError

from proactiveval.judges.encoding import quoted
from proactiveval.judges.judge import Call, CallFailed, Cause, Reply
from proactiveval.judges.request import JudgeRequest
from proactiveval.judges.service import Service, seconds_to_wait

DEFAULT_URL = "https://api.openai.com/v1"
SETUP_CODES = ("insufficient_quota", "model_not_found", "unsupported_value")
STATUS_BY_CODE_OR_TYPE = {
    "context_length_exceeded": 400,
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "server_error": 500,
}
FLAWS: dict[str | None, str] = {
    "length": "its reply was cut short by the context window or max_tokens",
    "error": "its reply ended in a server error",
    "abort": "the server aborted its reply",
    "insufficient_system_resource": "the server was overloaded and aborted its reply",
}
SCHEMA_INSTRUCTIONS = "Reply with only one json object, which must be valid under this JSON Schema:"
JSON_OBJECT_HINT = (
    "If the server does not support json_schema, "
    "set PROACTIVEVAL_JUDGE_OPENAI_RESPONSE_FORMAT=json_object"
)


@dataclass(frozen=True)
class OpenAIJudge:
    model: str
    service: Service
    options: Mapping[str, JsonValue]
    response_format: Literal["json_schema", "json_object"] = "json_schema"
    practice = False

    @property
    def name(self) -> str:
        return f"openai:{self.model}"

    @property
    def identity(self) -> str:
        identity = f"{self.name} {self.service.url} {json.dumps(self._fields(), sort_keys=True)}"
        if self.response_format == "json_object":
            return f"{identity} json_object {SCHEMA_INSTRUCTIONS!r}"
        return identity

    def _fields(self) -> dict[str, JsonValue]:
        # OpenAI's own reasoning models refuse any temperature but the default.
        defaults = {} if self.service.url == DEFAULT_URL else {"temperature": 0}
        return {k: v for k, v in {**defaults, **self.options}.items() if v is not None}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        import openai

        @cache
        def encode_schema(schema: type[BaseModel]) -> tuple[str, dict[str, Any]]:
            """Return the suffix of the system message, and the request's `response_format`."""
            strict = openai.pydantic_function_tool(schema)["function"]["parameters"]
            if self.response_format == "json_object":
                return f"\n\n{SCHEMA_INSTRUCTIONS}\n{json.dumps(strict)}", {"type": "json_object"}
            return "", {
                "type": "json_schema",
                "json_schema": {"name": "verdict", "strict": True, "schema": strict},
            }

        async def call(request: JudgeRequest[Any]) -> Reply:
            schema: type = request.schema
            suffix, response_format = encode_schema(schema)
            body: dict[str, Any] = {
                **self._fields(),
                "model": self.model,
                "messages": [
                    {"role": "system", "content": request.instructions + suffix},
                    {"role": "user", "content": _content(request)},
                ],
                "response_format": response_format,
            }
            try:
                # The typed method spends more time on converting the body than on sending it.
                content = await client.post("/chat/completions", body=body, cast_to=bytes)
            except openai.APIStatusError as error:
                wait = seconds_to_wait(error.response.headers.get("Retry-After"))
                raise self._classify(error.body or error.message, error.status_code, wait) from None
            except openai.APIConnectionError as error:
                raise self.service.unreachable(error.__cause__ or error) from None
            return self._parse_response(content)

        async with openai.AsyncOpenAI(
            base_url=self.service.url,
            api_key=self.service.key or "none",
            max_retries=0,
            timeout=None,
            http_client=openai.DefaultAioHttpClient(),
        ) as client:
            yield call

    @property
    def _schema_hint(self) -> str:
        if self.response_format == "json_schema":
            return JSON_OBJECT_HINT
        return "Choose a model that follows a JSON Schema in its prompt"

    def _parse_response(self, content: bytes) -> Reply:
        """Parse the body of a 200 response. Raise CallFailed if it is no chat completion."""
        if not content.strip():  # An overloaded server may send only keep-alive blank lines.
            raise CallFailed(Cause.BAD_REPLY, "its reply was empty")
        try:
            body = json.loads(content)
        except ValueError:
            body = None
        # A gateway that has already sent its status line reports an error in the body.
        match body:
            case {"error": error} if error:
                raise self._classify(error)
            case {"choices": [{"error": error}, *_]} if error:
                raise self._classify(error)
            case {"object": "error"}:
                raise self._classify(body)
            case {"choices": [] | None}:
                raise CallFailed(Cause.BAD_REPLY, "its reply was empty")
        try:
            completion = _Completion.model_validate(body)
        except ValidationError:
            raise self.service.report_wrong_format("a chat completion") from None
        choice, usage = completion.choices[0], completion.usage or _Tokens()
        is_blocked = bool(choice.message.refusal) or choice.finish_reason == "content_filter"
        return Reply(
            choice.message.content or "",
            usage.prompt_tokens,
            usage.completion_tokens,
            "its reply was blocked" if is_blocked else FLAWS.get(choice.finish_reason, ""),
            choice.finish_reason == "length",
            self._schema_hint,
        )

    def _classify(
        self, error: object, status: int | None = None, retry_after: float | None = None
    ) -> CallFailed:
        """Map an error object to a failure. `status` is None for one inside a 200 response."""
        fields = error if isinstance(error, dict) else {}
        message, code = str(fields.get("message") or error), str(fields.get("code"))
        if status := status or _infer_status(code, str(fields.get("type"))):
            failure = self.service.failure(status, message, retry_after)
        else:
            summary = f"{self.service.url} answered HTTP 200 with an error"
            failure = CallFailed(Cause.BAD_REPLY, summary, detail=self.service.quote(message))
            if not fields:  # Not the API's error format: some servers answer a wrong path this way.
                failure.hint, failure.may_be_setup_error = self.service.url_hint, True
        match fields:
            case _ if code in SETUP_CODES:
                failure.cause = Cause.SETUP
            case {"metadata": {"flagged_input": _}}:  # OpenRouter's moderation, with status 403.
                failure.cause, failure.hint, failure.may_be_setup_error = Cause.REFUSED, "", False
            case _ if failure.cause is Cause.REFUSED and "response_format" in message:
                failure.hint = self._schema_hint
        return failure


def _infer_status(code: str, error_type: str) -> int | None:
    """Return the HTTP status that an error object's `code` or `type` stands for, if it is known."""
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    return STATUS_BY_CODE_OR_TYPE.get(code) or STATUS_BY_CODE_OR_TYPE.get(error_type)


def _content(request: JudgeRequest[Any]) -> JsonValue:
    """A plain string where possible, since text-only chat templates accept nothing else."""
    material = quoted(request).decode()
    if not request.pictures:
        return material
    parts: list[JsonValue] = [{"type": "text", "text": material}]
    for picture in request.pictures:
        url = f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode()}"
        parts.append({"type": "text", "text": picture.caption})
        parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Tokens(BaseModel):
    prompt_tokens: int = Field(0, ge=0)
    completion_tokens: int = Field(0, ge=0)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Tokens | None = None
