"""An archive that comes as a file of the request to submit."""

import io
import random

import pytest
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from proactiveval.storage.tables.submissions import Submission
from tests.support.images import TinyImage, storage_used
from tests.support.platform import api_client
from tests.support.submissions import PHASE

MB = 10**6


@pytest.fixture
def contest(new_contest):
    return new_contest(team_storage=3 * MB, private=False)


@pytest.fixture
def post(app, contest):
    """Gives the answer, and how many bytes of the body were read for it."""

    def post(image, /, lost=0, **later_fields):
        archive = FileStorage(io.BytesIO(image.archive()), "image.tar")
        boundary, body = encode_multipart({"archive": archive, **later_fields})
        stream = io.BytesIO(body[: len(body) - lost])
        answer = api_client(app, contest.alice.user).post(
            f"{PHASE}/submissions",
            input_stream=stream,
            content_type=f'multipart/form-data; boundary="{boundary}"',
        )
        return answer, stream.tell()

    return post


def weighing(size):
    return TinyImage([{"weights": random.Random(0).randbytes(size)}])


def test_fields_may_follow_it(post):
    answer, _ = post(weighing(2 * MB), method="Naïve", links=["https://a.org/", "https://b.org/"])

    assert answer.status_code == 201, answer.text
    assert (answer.json["method"], len(answer.json["links"])) == ("Naïve", 2)


def test_one_past_the_teams_storage_is_refused_before_it_is_read(site, contest, post):
    answer, read = post(weighing(10 * MB))

    assert (answer.status_code, read < MB) == (413, True)
    assert "your team's storage" in answer.json["message"]
    assert storage_used(site, contest.alice.team) == 0


def test_a_faulty_form_submits_nothing(contest, post):
    for options, status, words in [
        ({"lost": 5000}, 400, "cut short"),
        ({"method": "a\0"}, 422, "NUL"),
        ({"description": "x" * 2 * MB}, 413, ""),
    ]:
        answer, _ = post(TinyImage(), **options)
        assert (answer.status_code, words in answer.json["message"]) == (status, True), answer.text
    assert "exactly one" in post(TinyImage(), image="v1")[0].json["message"]
    assert contest.rows(Submission) == []
