"""From `gemini[:MODEL]`, `openai:MODEL` or `local` to a judge."""

import os
import re

from proactiveval.errors import InputError
from proactiveval.judges import gemini, openai_compatible
from proactiveval.judges.judge import Judge
from proactiveval.judges.local.judge import LocalJudge
from proactiveval.judges.service import Service
from proactiveval.judges.settings import JudgeSettings

# A Gemini model's name becomes part of a URL; a served model's name may be any path.
SPEC = re.compile(r"local|gemini:[a-z0-9]+([.-][a-z0-9]+)*|openai:[!-~]+")
LONGEST_SPEC = 200


def default_spec() -> str:
    """For the command line only: a track names its judge and never falls back."""
    return "gemini" if os.environ.get("GEMINI_API_KEY", "").strip() else "local"


def check_spec(spec: str) -> str:
    """The judge's full name. Checks the syntax alone, so it needs no key."""
    name = spec.strip().replace("gemini:models/", "gemini:")
    if name == "gemini":
        name = f"gemini:{gemini.DEFAULT_MODEL}"
    if len(name) > LONGEST_SPEC or not SPEC.fullmatch(name):
        raise InputError(
            f"{spec[:LONGEST_SPEC]!r} names no judge. Use local, gemini, openai:MODEL or "
            f"gemini:MODEL, such as gemini:{gemini.DEFAULT_MODEL}."
        )
    return name


def make_judge(spec: str, *, need_key: bool = True) -> Judge:
    """Makes no call and loads no client. An estimate makes no call later, so it needs no key."""
    kind, _, model = check_spec(spec).partition(":")
    if kind == "local":
        return LocalJudge()
    settings = JudgeSettings()
    judge: Judge
    if kind == "gemini":
        service = Service.from_environment(
            "GOOGLE_GEMINI_BASE_URL", gemini.DEFAULT_URL, "GEMINI_API_KEY"
        )
        judge = gemini.GeminiJudge(model, service, settings.judge_gemini_thinking)
        alternative = ""
    else:
        service = Service.from_environment(
            "OPENAI_BASE_URL", openai_compatible.DEFAULT_URL, "OPENAI_API_KEY"
        )
        judge = openai_compatible.OpenAIJudge(
            model, service, settings.judge_openai_options, settings.judge_openai_response_format
        )
        alternative = ", or set OPENAI_BASE_URL to a server of your own"
        need_key = need_key and service.url == openai_compatible.DEFAULT_URL
    if need_key and not service.key:
        raise InputError(
            f"The judge {judge.name} needs a key. Set {service.key_variable}{alternative}. "
            "The judge `local` needs none, and gives practice scores."
        )
    return judge
