"""Gemini as a judge, through google-genai."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies

from pydantic import BaseModel

from proactiveval.judges.encoding import quoted
from proactiveval.judges.judge import Call, CallFailed, Cause, Reply
from proactiveval.judges.request import JudgeRequest
from proactiveval.judges.service import Service, seconds_to_wait

if TYPE_CHECKING:
    from google.genai import errors, types

DEFAULT_MODEL = "gemini-3.1-flash-lite"
DEFAULT_URL = "https://generativelanguage.googleapis.com"
# The SDK's default has changed between releases, and some model names exist only in v1beta.
API_VERSION = "v1beta"
ADJUSTABLE_FILTERS = ("HARASSMENT", "HATE_SPEECH", "SEXUALLY_EXPLICIT", "DANGEROUS_CONTENT")
MAX_OUTPUT_TOKENS = 8192
SCHEMA_HINT = "Choose a model that supports structured output"


@dataclass(frozen=True)
class GeminiJudge:
    model: str
    service: Service
    thinking_level: str | None = None
    practice = False

    @property
    def name(self) -> str:
        return f"gemini:{self.model}"

    @property
    def identity(self) -> str:
        return f"{self.name} {self.service.url} {self._thinking()} {MAX_OUTPUT_TOKENS}"

    def _thinking(self) -> dict[str, Any] | None:
        """Little thinking. Levels came with Gemini 3, and not every model has the lowest."""
        if self.thinking_level:
            return {"thinking_level": self.thinking_level}
        if self.model.startswith("gemini-2.5"):
            return {"thinking_budget": 128 if "-pro" in self.model else 0}
        if self.model.startswith("gemini-") and not self.model.startswith(("gemini-1", "gemini-2")):
            return {"thinking_level": "minimal" if "-lite" in self.model else "low"}
        return None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        import aiohttp
        from google.genai import Client, errors, types

        @cache
        def config(instructions: str, schema: type[BaseModel]) -> types.GenerateContentConfig:
            return types.GenerateContentConfig.model_validate(
                {
                    "system_instruction": instructions,
                    "response_mime_type": "application/json",
                    "response_json_schema": schema.model_json_schema(),
                    "max_output_tokens": MAX_OUTPUT_TOKENS,
                    "thinking_config": self._thinking(),
                    "safety_settings": [
                        {"category": f"HARM_CATEGORY_{name}", "threshold": "OFF"}
                        for name in ADJUSTABLE_FILTERS
                    ],
                    "automatic_function_calling": {"disable": True},
                }
            )

        async def call(request: JudgeRequest[Any]) -> Reply:
            schema: type = request.schema
            parts = [types.Part(text=quoted(request).decode())]
            for picture in request.pictures:
                parts.append(types.Part(text=picture.caption))
                parts.append(types.Part.from_bytes(data=picture.data, mime_type=picture.media_type))
            try:
                return _reply(
                    await client.aio.models.generate_content(
                        model=self.model,
                        contents=types.Content(role="user", parts=parts),
                        config=config(request.instructions, schema),
                    )
                )
            except errors.APIError as error:
                raise self._failure(error) from None
            except (aiohttp.ClientError, OSError) as error:
                raise self.service.unreachable(error) from None
            except (ValueError, TypeError, AttributeError):
                raise self.service.report_wrong_format("in the Gemini API's format") from None

        # With `trust_env`, each request looks for a proxy and a .netrc on another thread.
        connector, proxied = aiohttp.TCPConnector(limit=0), bool(getproxies())
        async with aiohttp.ClientSession(connector=connector, trust_env=proxied) as session:
            options = types.HttpOptions(
                base_url=self.service.url,
                api_version=API_VERSION,
                # Without this the SDK retries a lost connection itself, after up to 10 s.
                retry_options=types.HttpRetryOptions(attempts=1),
                aiohttp_client=session,
                client_args={"verify": _trusted_roots()},
                async_client_args={"ssl": _trusted_roots()},
            )
            with Client(vertexai=False, api_key=self.service.key, http_options=options) as client:
                async with client.aio:
                    yield call

    def _failure(self, error: "errors.APIError") -> CallFailed:
        details = _details(error.details)
        if details.get("reason") == "API_KEY_INVALID":
            return self.service.bad_key(error.code)
        headers = getattr(error.response, "headers", {})
        wait = seconds_to_wait(details.get("retryDelay") or headers.get("Retry-After"))
        failure = self.service.failure(error.code, str(error.message or error.status), wait)
        if error.status == "FAILED_PRECONDITION":  # The account's country or billing.
            failure.cause = Cause.SETUP
        return failure


@cache
def _trusted_roots() -> ssl.SSLContext:
    """The SDK would load them three times for each client, and each scoring has its own."""
    import httpx

    return httpx.create_ssl_context()


def _details(body: object) -> dict[str, str]:
    """The fields of all of an error's typed details, such as RetryInfo and ErrorInfo."""
    match body:
        case {"error": {"details": list(details)}}:
            typed = (detail for detail in details if isinstance(detail, dict))
            return {name: str(value) for detail in typed for name, value in detail.items()}
    return {}


def _reply(response: "types.GenerateContentResponse") -> Reply:
    ending = response.candidates[0].finish_reason if response.candidates else None
    flaw, is_truncated = "", ending == "MAX_TOKENS"
    if response.prompt_feedback and (block_reason := response.prompt_feedback.block_reason):
        flaw = f"the request was blocked ({block_reason.value})"
    elif ending is None:
        flaw = "its reply was empty"
    elif is_truncated:
        flaw = "its reply was cut short"
    elif ending != "STOP":
        flaw = f"its reply was blocked ({ending.value})"
    text, usage = response.text or "", response.usage_metadata
    if usage is None:
        return Reply(text, 0, 0, flaw, is_truncated, SCHEMA_HINT)
    output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    input_tokens = usage.prompt_token_count or 0
    return Reply(text, input_tokens, output_tokens, flaw, is_truncated, SCHEMA_HINT)
