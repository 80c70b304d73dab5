"""Zipped prediction files, and files of the wrong type, through every entry point."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.client.sources import is_predictions
from proactiveval.errors import InputError, TooLarge
from proactiveval.storage.tables.submissions import Submission
from tests.support.benches import CASES_DIRECTORY, loaded, svi_row, write_workbook
from tests.support.evaluations import cli_json, question, write_gold
from tests.support.platform import api_client, page_client
from tests.support.submissions import GENEROUS, PHASE, prediction_file

ROW = prediction_file("q1", at=2)


def create_zip(members):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("p.jsonl"))
    return buffer.getvalue()


def read_episode_ids(directory, content):
    task = loaded("proactiveval", write_gold(directory / "gold", [question("q1"), question("q2")]))
    (directory / "upload").write_bytes(content)
    return [transcript.episode_id for transcript in task.read_predictions(directory / "upload")]


@pytest.fixture
def competition(new_contest):
    return new_contest(accepts=["predictions"], quotas=GENEROUS)


def test_score_reads_file_inside_zip(judge_server):
    result = cli_json(
        *("score", "--gold", CASES_DIRECTORY / "subtitle-replaces-question"),
        *("--predictions", CASES_DIRECTORY / "zipped-predictions" / "p.zip"),
        *("--judge", "openai:stand-in"),
    )

    assert (result["score"], result["diagnostics"]["missing_episodes"]) == (pytest.approx(0.325), 0)


@pytest.mark.parametrize(
    ("members", "expected_ids"),
    [
        ({"run/p.json": ROW, "__MACOSX/run/._p.json": b"\0\5", "README.md": "Hi"}, ["q1"]),
        ({"a/p.jsonl": ROW, "b/p.jsonl": prediction_file("q2")}, ["q1", "q2"]),
        ({"a.jsonl": ROW, "b.json": prediction_file("q2")}, ["q1", "q2"]),
        ({"p.json": ROW, "config.json": "{}"}, ["q1"]),
        ({"out/predictions.jsonl": ROW, "out/run.json": "{}"}, ["q1"]),
    ],
)
def test_read_predictions_finds_prediction_files_in_zip(tmp_path, members, expected_ids):
    assert read_episode_ids(tmp_path, create_zip(members)) == expected_ids


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (create_zip({}), "contains no .jsonl or .json file"),
        (create_zip({"p.jsonl": ROW})[:40], "zip archive is corrupt"),
        (create_zip({"p.jsonl": ROW + b"oops"}), "p.jsonl, line 2, column 1: this is not JSON"),
        (create_zip({"../p.jsonl": ROW}), "outside"),
        (create_zip({"p.jsonl": create_zip({"p.jsonl": ROW})}), "p.jsonl is a zip archive"),
        (create_zip({f"{index}.jsonl": "" for index in range(1001)}), "at most 1,000 files"),
        (gzip.compress(ROW), "upload is a gzip archive"),
        (bz2.compress(ROW), "upload is a bzip2 archive"),
        (lzma.compress(ROW), "upload is an xz archive"),
        (create_tar(), "upload is a tar archive"),
        (pickle.dumps([{"question_id": "q1"}]), "upload is a Python pickle"),
        (ROW.replace(b"q1", b"q\xe9"), "line 1: this is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_predictions_names_cause_when_file_is_unusable(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_episode_ids(tmp_path, content)


def test_read_predictions_names_spreadsheet(tmp_path):
    workbook = write_workbook(tmp_path / "p.xlsx", [svi_row("a")])

    with pytest.raises(InputError, match="is a spreadsheet"):
        read_episode_ids(tmp_path, workbook.read_bytes())


def test_load_task_names_file_type_when_gold_is_compressed(tmp_path):
    (tmp_path / "anno.json").write_bytes(gzip.compress(b"[]"))

    with pytest.raises(InputError, match=r"anno.json is a gzip archive"):
        loaded("proactiveval", tmp_path)


@given(st.integers(0, 10_000), st.integers(0, 255))
def test_read_predictions_reads_or_rejects_corrupt_zip(tmp_path_factory, offset, byte):
    content = bytearray(create_zip({"p.jsonl": ROW}))
    content[offset % len(content)] = byte

    try:
        assert read_episode_ids(tmp_path_factory.mktemp("zip"), content) == ["q1"]
    except InputError as error:
        assert "UTF-8" not in str(error) or not content.startswith(b"PK\3\4")


@pytest.mark.parametrize("name", ["p.zip", "p.jsonl.gz"])
def test_submit_treats_compressed_file_as_predictions(tmp_path, name):
    (tmp_path / name).write_bytes(create_zip({}) if name == "p.zip" else gzip.compress(ROW))

    assert is_predictions(str(tmp_path / name))


def test_zip_uploads_score_like_plain_file(app, competition):
    user, content = competition.alice.user, create_zip({"p.jsonl": prediction_file()})
    competition.alice.submit(predictions=prediction_file())

    for client, path in (
        (api_client(app, user), f"{PHASE}/submissions"),
        (page_client(app, user), "/tracks/demo/phases/dev/submit"),
    ):
        client.post(path, data={"predictions": (io.BytesIO(content), "p.zip")})
    competition.work_off()

    scores = [competition.alice.view(row).score for row in competition.rows(Submission)]
    assert scores[0] > 0.325 and scores == [scores[0]] * 3


def test_upload_is_rejected_when_zip_extracts_past_limit(competition):
    content = create_zip({"p.jsonl": prediction_file() + b"\n" * (64 << 20)})

    with pytest.raises(TooLarge, match="64 MB uncompressed"):
        competition.alice.submit(predictions=content)
    assert competition.rows(Submission) == []
