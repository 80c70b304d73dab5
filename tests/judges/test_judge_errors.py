"""Permanent errors fail at once with their cause, and retries are logged without hidden text."""

import asyncio
import json
import socket
import subprocess

import pytest

import proactiveval
from proactiveval.errors import JudgeError
from proactiveval.judges.blocked import VerdictError
from proactiveval.judges.judge import Cause
from proactiveval.logs import SafeFormatter, loggable
from proactiveval.operations.doctor import examine
from proactiveval.settings import Settings
from tests.support.evaluations import (
    cli_arguments,
    command_for,
    question,
    write_dataset,
    write_gold,
    write_predictions,
)
from tests.support.judge_server import MALFORMED, Fault, JudgeServer, by_shared_words
from tests.support.judging import (
    INSTRUCTIONS,
    ask,
    ask_all,
    coverage_request,
    numbered_requests,
    with_judging,
)
from tests.support.s3 import reserved_port
from tests.support.submissions import prediction_file

OPENAI = "openai:stand-in"
FORMAT_VARIABLE = "PROACTIVEVAL_JUDGE_OPENAI_RESPONSE_FORMAT"
CONTEXT_ERROR = Fault(400, text="900 tokens exceed the context size of 256")
VALID_CHOICE = {"message": {"content": '{"reason": "Equal.", "coverage": 2}'}}


def make_body_fault(body, status=200):
    return Fault("body", text=json.dumps(body), status=status)


def fail_when_answer_is(answer, fault):
    def decide(instructions, material, schema):
        if material.get("answer") == answer:
            return fault
        return by_shared_words(instructions, material, schema)

    return decide


def set_judge_url(monkeypatch, url):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_BASE_URL", url)


@pytest.fixture
def closed_url(judge_server, monkeypatch):
    with reserved_port() as port:
        set_judge_url(monkeypatch, f"http://127.0.0.1:{port}")
        yield f"http://127.0.0.1:{port}"


def test_gemini_uses_pinned_api_version(judge_server, database, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_API_VERSION", "v1")

    ask("gemini", database, coverage_request())

    assert judge_server.requests[0].path.startswith("/v1beta/models/")


def test_judge_fails_at_once_when_connection_is_refused(remote_judge, closed_url, database, caplog):
    with pytest.raises(JudgeError, match=f"used: {closed_url} cannot be reached.*Check .*BASE_URL"):
        ask(remote_judge, database, coverage_request())

    assert "Retrying" not in caplog.text


def test_judge_fails_at_once_when_tls_handshake_fails(
    remote_judge, judge_server, database, monkeypatch
):
    set_judge_url(monkeypatch, judge_server.url.replace("http:", "https:"))

    with pytest.raises(JudgeError, match=r"cannot be used.*cannot be reached.*SSL"):
        ask(remote_judge, database, coverage_request())


def test_judge_fails_at_once_when_url_path_is_wrong(
    remote_judge, judge_server, database, monkeypatch
):
    set_judge_url(monkeypatch, f"{judge_server.url}/wrong")

    with pytest.raises(JudgeError, match=r"cannot be used.*HTTP 404.*_BASE_URL"):
        ask(remote_judge, database, coverage_request())


@pytest.mark.parametrize(
    ("error_code", "expected_message"),
    [(socket.EAI_NONAME, "cannot be used"), (socket.EAI_AGAIN, "in 3 tries")],
)
def test_judge_retries_dns_error_only_when_it_is_temporary(
    remote_judge, judge_server, database, monkeypatch, error_code, expected_message
):
    def fail_lookup(*_, **__):
        raise socket.gaierror(error_code, "The lookup failed")

    set_judge_url(monkeypatch, judge_server.url.replace("127.0.0.1", "localhost"))
    monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)

    with pytest.raises(JudgeError, match=f"{expected_message}.*The lookup failed"):
        ask(remote_judge, database, coverage_request())


def test_judge_retries_when_connection_closes_during_tls_handshake(
    remote_judge, judge_server, database, monkeypatch
):
    async def ask_through_closing_server(judging):
        async with await asyncio.start_server(lambda _, writer: writer.close(), sock=listener):
            await judging.ask(coverage_request())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        set_judge_url(monkeypatch, f"https://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(VerdictError, match="in 3 tries"):
            with_judging(remote_judge, database, ask_through_closing_server)


@pytest.mark.parametrize(
    ("judge", "fault"),
    [
        ("gemini", make_body_fault({"candidates": []})),
        ("gemini", Fault("text", text="")),
        (OPENAI, Fault("text", text="")),
        (OPENAI, Fault("body", text="\n\n")),
        (OPENAI, make_body_fault({"choices": []})),
        (OPENAI, make_body_fault({"error": {"type": "server_error", "code": None}})),
        (OPENAI, make_body_fault({"error": {"message": "The queue is full."}})),
        *(
            (OPENAI, make_body_fault({"choices": [VALID_CHOICE | {"finish_reason": reason}]}))
            for reason in ("error", "abort", "insufficient_system_resource")
        ),
    ],
)
def test_judge_recovers_when_overloaded_server_responds_200(judge_server, database, judge, fault):
    judge_server.faults.extend([fault] * 2)

    assert ask(judge, database, coverage_request("A dog.")).coverage == 0
    assert [request.material["answer"] for request in judge_server.requests] == ["A dog."] * 3


def test_judge_retries_refused_connection_when_server_has_responded(
    remote_judge, database, monkeypatch
):
    server = JudgeServer()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)

    async def ask_before_and_after_shutdown(judging):
        with server:
            await judging.ask(coverage_request())
        await judging.ask(coverage_request("A dog."))

    with pytest.raises(VerdictError, match="in 3 tries"):
        with_judging(remote_judge, database, ask_before_and_after_shutdown)


def test_worker_retries_refused_connection(new_contest, closed_url, caplog):
    competition = new_contest(accepts=["predictions"])
    submission = competition.alice.submit(predictions=prediction_file())

    competition.work_off()

    assert "in 3 tries" in competition.job(submission).detail
    assert "Retrying" in caplog.text


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        (Fault("html"), "its reply was not.*Check .*_BASE_URL"),
        (CONTEXT_ERROR, "context size of 256.*larger context window"),
        (MALFORMED, "malformed.*(structured output|RESPONSE_FORMAT=json_object)"),
        (Fault("truncated"), "cut short"),
    ],
)
def test_judge_fails_after_one_trial_when_every_request_fails(
    remote_judge, judge_server, database, fault, expected_message
):
    judge_server.decide = lambda *_: fault

    with pytest.raises(JudgeError, match=f"cannot be used.*{expected_message}") as raised:
        ask_all(remote_judge, database, numbered_requests(50), max_concurrency=4)

    assert not isinstance(raised.value, VerdictError)
    assert judge_server.received <= 4 + 1


@pytest.mark.parametrize(
    "fault",
    [
        CONTEXT_ERROR,
        MALFORMED,
        Fault("blocked"),
        make_body_fault({"error": {"code": 403, "metadata": {"flagged_input": "..."}}}, 403),
    ],
)
def test_judge_stays_usable_when_one_reply_causes_the_error(judge_server, database, fault):
    judge_server.decide = fail_when_answer_is("hostile", fault)

    async def ask_in_sequence(judging):
        (error,) = await asyncio.gather(
            judging.ask(coverage_request("hostile")), return_exceptions=True
        )
        return error, await judging.ask(coverage_request())

    (error, verdict), _ = with_judging(OPENAI, database, ask_in_sequence)

    assert isinstance(error, VerdictError)
    assert verdict.coverage == 2


def test_evaluate_stops_replay_when_error_is_permanent(tmp_path, judge_server):
    dataset = write_dataset(tmp_path / "set", [question(name, asks=name) for name in "ab"])
    # The second episode would end only at the step timeout.
    system = f"""
        marker = {str(tmp_path / "first episode ended")!r}
        if step.messages and os.path.exists(marker):
            time.sleep(600)
        if step.time == 2:
            open(marker, "w").close()
            return "a dog"
    """
    judge_server.decide = fail_when_answer_is("a dog", CONTEXT_ERROR)

    with pytest.raises(JudgeError, match="larger context window"):
        proactiveval.evaluate(dataset, tmp_path / "out", command=command_for(tmp_path, system))

    assert len((tmp_path / "out" / "predictions.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("body", "expected_cause"),
    [
        ({"error": {"code": 502, "message": "Reason"}, "choices": [VALID_CHOICE]}, Cause.OUTAGE),
        ({"choices": [VALID_CHOICE | {"error": {"code": 502, "message": "Reason"}}]}, Cause.OUTAGE),
        ({"error": {"code": "429", "message": "Reason"}}, Cause.RATE_LIMIT),
        ({"error": {"code": "context_length_exceeded", "message": "Reason"}}, Cause.REFUSED),
        ({"error": {"type": "rate_limit_error", "message": "Reason"}}, Cause.RATE_LIMIT),
        ({"object": "error", "code": 400, "message": "Reason"}, Cause.REFUSED),
        ({"error": "Reason"}, Cause.BAD_REPLY),
    ],
)
def test_openai_reports_error_inside_200_response(judge_server, database, body, expected_cause):
    judge_server.decide = fail_when_answer_is("A dog.", make_body_fault(body))

    with pytest.raises(VerdictError, match=r"\(Reason\)") as raised:
        ask(OPENAI, database, coverage_request("A dog."))

    assert raised.value.cause is expected_cause


def test_openai_fails_after_one_trial_when_wrong_path_responds_200(judge_server, database):
    judge_server.decide = lambda *_: make_body_fault({"error": "Unexpected endpoint or method."})

    with pytest.raises(JudgeError, match=r"cannot be used.*Unexpected endpoint.*OPENAI_BASE_URL"):
        ask(OPENAI, database, coverage_request())


def test_openai_accepts_completion_when_error_field_is_null(judge_server, database):
    judge_server.faults.append(make_body_fault({"error": None, "choices": [VALID_CHOICE]}))

    assert ask(OPENAI, database, coverage_request("A dog.")).coverage == 2


def test_openai_names_setting_when_server_rejects_json_schema(judge_server, database):
    judge_server.supports_json_schema = False

    with pytest.raises(JudgeError, match=f"cannot be used.*set {FORMAT_VARIABLE}=json_object"):
        ask(OPENAI, database, coverage_request())


def test_openai_sends_schema_in_prompt_when_format_is_json_object(
    judge_server, database, monkeypatch
):
    ask(OPENAI, database, coverage_request())
    judge_server.supports_json_schema = False
    monkeypatch.setenv(FORMAT_VARIABLE, "json_object")

    assert ask(OPENAI, database, coverage_request()).coverage == 2

    with_schema, with_object = judge_server.requests  # The formats do not share verdicts.
    assert with_object.body["response_format"] == {"type": "json_object"}
    assert with_object.schema == with_schema.schema
    assert with_object.instructions.startswith(INSTRUCTIONS)
    assert "json" in with_object.instructions


def test_score_prints_retry_before_waiting(tmp_path, judge_server):
    gold = write_gold(tmp_path / "gold", [question("a")])
    predictions = write_predictions(tmp_path / "predictions.jsonl", {"a": [(2, "a ball")]})
    judge_server.faults.append(Fault(503, retry_after=200, text="Overloaded"))
    command = cli_arguments("score", "--gold", gold, "--predictions", predictions)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = next((line for line in process.stderr if "Retrying" in line), "")
        process.kill()

    assert "attempt 1 of 3" in line
    assert "HTTP 503 (Overloaded). Retrying in 200.0 s." in line
    assert judge_server.received == 1


def test_retry_log_is_rate_limited(judge_server, database, caplog):
    judge_server.faults.extend([Fault(503)] * 2)

    ask_all(OPENAI, database, numbered_requests(10))

    assert caplog.text.count("Retrying") == 1


def test_worker_log_omits_server_message(remote_judge, judge_server, database, caplog):
    judge_server.faults.extend(Fault(status, text="the hidden gold") for status in (500, 403))

    with pytest.raises(JudgeError, match="the hidden gold") as raised:
        ask(remote_judge, database, coverage_request(about="hidden-episode"))

    (retry_line,) = map(SafeFormatter(as_json=False).format, caplog.records)
    assert "HTTP 500" in retry_line and "hidden" not in retry_line
    assert "HTTP 403" in loggable(raised.value) and "hidden" not in loggable(raised.value)


@pytest.mark.parametrize(
    ("response", "expected_status", "expected_message"),
    [
        ({"reason": "Equal.", "coverage": 2}, "ok", "passed a trial request"),
        ({"reason": "Unrelated.", "coverage": 0}, "failed", "coverage 0 instead of 2"),
        (MALFORMED, "failed", "structured output"),
        (Fault("blocked"), "failed", "blocked"),
        (Fault("html"), "failed", "GOOGLE_GEMINI_BASE_URL"),
    ],
)
def test_doctor_validates_trial_verdict(judge_server, response, expected_status, expected_message):
    judge_server.decide = lambda *_: response

    (finding,) = examine(Settings(), ["judge"])

    assert finding.status == expected_status
    assert expected_message in finding.message
