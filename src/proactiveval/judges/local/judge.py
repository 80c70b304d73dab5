"""The local judge behind the Judge protocol."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from proactiveval.judges.judge import Call, CallFailed, Cause, Reply
from proactiveval.judges.request import Coverage, JudgeRequest, Repetition

RULES_VERSION = 2
"""Part of every cache key. Raise it with any change that can alter a verdict."""
THREADS = 2


class LocalJudge:
    """Reads the material and ignores the instructions, so a track's own prompts have no effect."""

    name = "local"
    practice = True
    identity = f"local {RULES_VERSION}"

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        from proactiveval.judges.local.embedding import load_embedder
        from proactiveval.judges.local.rules import judge_coverage, judge_repetition

        def decide(request: JudgeRequest[Any]) -> Reply:
            verdict: Coverage | Repetition
            match request.material:
                case {"reference": str(reference), "answer": str(answer)} if _asks(
                    request, Coverage
                ):
                    question = str(request.material.get("question") or "")
                    verdict = judge_coverage(embedder, question, reference, answer)
                case {"earlier": [*earlier], "newest": str(newest)} if _asks(request, Repetition):
                    verdict = judge_repetition(embedder, [str(text) for text in earlier], newest)
                case _:
                    asked = "pictures" if request.pictures else request.schema.__name__
                    raise CallFailed(
                        Cause.SETUP,
                        f"it rates only the coverage and repetition of texts, and cannot judge "
                        f"{asked}. Choose the judge gemini or openai:MODEL",
                    )
            return Reply(verdict.model_dump_json())

        embedder = await asyncio.to_thread(load_embedder)
        threads = ThreadPoolExecutor(THREADS, "local-judge")
        try:
            yield lambda request: asyncio.wrap_future(threads.submit(decide, request))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _asks(request: JudgeRequest[Any], schema: type[Coverage | Repetition]) -> bool:
    return request.schema is schema and not request.pictures
