"""Stored hashes keep their released values. A failure here means that users would lose data.

A changed verdict key discards paid verdicts, and a changed dataset version detaches a track from
its dataset. Both can change through a renamed class, field or docstring.
"""

import pytest

from proactiveval.benchmarks.proactiveval import prompts
from proactiveval.benchmarks.svibench.panel import Findings
from proactiveval.evaluation.task import load_task
from proactiveval.judges.choose import make_judge
from proactiveval.judges.encoding import cache_key, quoted
from proactiveval.judges.request import Coverage, JudgeRequest, Picture, Repetition
from proactiveval.settings import Settings
from tests.support.evaluations import cli_json
from tests.support.release import extract_fixture

DATASET_VERSIONS = {
    "ipibench": "c9c76a9e45d6",
    "p3ibench": "a27a2f66978e",
    "proactiveval": "1c4d23a5ae98",
    "proactiveval-subtitles": "c86df7905c46",
    "svibench": "97455a8469e4",
    "svibench-rubric": "d663c4d8a3f3",
}
REQUESTS = {
    "coverage": JudgeRequest(
        prompts.COVERAGE, {"question": "Who?", "reference": "A cat.", "answer": "猫。"}, Coverage
    ),
    "duplicate": JudgeRequest(prompts.DUPLICATE, {"earlier": ["A"], "newest": "B"}, Repetition),
    "findings": JudgeRequest(
        "Grade.", {"timeline": []}, Findings, (Picture("At 1 s", b"\xff\xd8", "image/jpeg"),)
    ),
}
VERDICT_KEYS = {
    ("gemini", "coverage"): ("7130ddd115bae974f2506a43d7ba523f1172cb47429bbd61bf1c91777aa3d150"),
    ("gemini", "duplicate"): ("9a9a6bd2f73f49c1f69361e14dc330ec5cf5290abac717436c6aa831da7bed79"),
    ("gemini", "findings"): ("69a2f64f9a66ae0a4eea39311046d1b47bcf7f5c0f69bc3adca1865b0b6a5471"),
    ("openai:gpt-5", "coverage"): (
        "634a57df6157766f21d38131416154f790debc205f205f9800a42933312dcc14"
    ),
}


@pytest.mark.parametrize(("name", "expected_version"), DATASET_VERSIONS.items())
def test_dataset_version_is_unchanged(name, expected_version, tmp_path):
    dataset = extract_fixture("scored-datasets", tmp_path) / "datasets" / name

    assert load_task(name.partition("-")[0], dataset, Settings()).version == expected_version


@pytest.mark.parametrize(("judge_spec", "request_name"), VERDICT_KEYS)
def test_verdict_cache_key_is_unchanged(judge_spec, request_name, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    request = REQUESTS[request_name]

    key = cache_key(make_judge(judge_spec).identity, request, quoted(request))

    assert key == VERDICT_KEYS[judge_spec, request_name]


@pytest.mark.parametrize("name", [name for name in DATASET_VERSIONS if name != "ipibench"])
def test_score_reuses_released_verdicts(name, release_judge, tmp_path):
    extract_fixture("scored-datasets", tmp_path)

    result = cli_json(
        *("score", "--benchmark", name.partition("-")[0], "--judge", "openai:stand-in"),
        *("--gold", tmp_path / "datasets" / name, "--predictions", tmp_path / f"{name}.jsonl"),
    )

    assert release_judge.requests == []
    assert result["judge_usage"]["cached"] > 0
