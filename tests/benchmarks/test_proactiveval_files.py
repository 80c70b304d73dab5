import json
import shutil
import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.benchmarks.files import read_records
from proactiveval.errors import InputError, TooLarge
from proactiveval.evaluation.task import load_task
from proactiveval.sandbox_runner.transcript import Reply
from tests.support.evaluations import question, write_dataset, write_gold
from tests.support.videos import numbered_folder, numbers_in

ROWS = [
    {"question_id": "7", "model_response_list": [{"time": 62.5, "content": "红色 ball"}]},
    {"question_id": "8", "model_response_list": []},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def load(settings):
    return lambda path, **choices: load_task("proactiveval", path, settings, **choices)


@pytest.fixture
def read(tmp_path, load):
    task = load(write_gold(tmp_path / "gold", [question("7", duration=70), question(8)]))

    def read_predictions(content):
        path = tmp_path / "p.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return task.read_predictions(path)

    return read_predictions


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n\r\n"),
        LINES.strip(),
        json.dumps(ROWS, indent=2),
        "".join(json.dumps(row, indent=2) for row in ROWS),
        LINES.replace("62.5", '"62.5"'),
        LINES.replace("62.5", '"01:02.5"'),
        LINES.replace("62.5", '"0:01:02.500"'),
        LINES.replace('"7"', "7").replace('"8"', "8.0"),
        LINES.replace(
            "[{", '[{"role": "user", "content": "Why?", "time": 0}, {"role": "assistant", '
        ),
    ],
    ids=range(12),
)
def test_predictions_as_people_save_them_read_the_same(read, content):
    replies = {transcript.episode_id: transcript.replies for transcript in read(content)}
    assert replies == {"7": (Reply(62.5, "红色 ball"),), "8": ()}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES.replace("62.5", "NaN"), r"line 1, id '7': .*time is wrong: nan is not a time"),
        (LINES.replace("62.5", "-1"), "-1 is not a time"),
        (LINES.replace("62.5", "true"), "True is not a time"),
        (LINES.replace("62.5", '"1:75"'), "is not a time"),
        (LINES.replace("62.5", "62500"), "line 1, id '7': a reply at 62500 s lies past"),
        (LINES.replace('"8"', '"7"'), "line 2, id '7': this id already stands at p.jsonl, line 1"),
        (LINES.replace('"8"', '"8x"'), "line 2, id '8x': .* no such question; the nearest is '8'"),
        (LINES.replace("content", "text"), r"model_response_list\[0\].content is missing"),
        (LINES.replace('"time": ', '"time": 1, "time": '), "'time' is given twice"),
        (LINES[:-5], "line 2, column .*not JSON"),
        (json.dumps(ROWS)[:-1], "ends before its closing bracket"),
        (LINES.encode("gbk"), "line 1: this is not UTF-8"),
        ("", "holds no predictions"),
        ("3\n", "line 1: expected a JSON object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(15),
)
def test_a_bad_prediction_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


records = st.lists(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.none())))


@given(records, st.booleans(), st.sampled_from([None, 2]), st.booleans())
def test_records_survive_any_layout(tmp_path_factory, rows, as_array, indent, escaped):
    path = tmp_path_factory.getbasetemp() / "records.json"
    texts = [
        json.dumps(x, indent=indent, ensure_ascii=escaped) for x in ([rows] if as_array else rows)
    ]
    path.write_text("\n".join(texts), encoding="utf-8")
    assert [record for _, record in read_records(path)] == rows


@given(st.binary() | st.text('[]{}",:1 \n\\u').map(str.encode))
def test_any_bytes_give_records_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "bytes.json"
    path.write_bytes(content)
    try:
        assert all(line >= 1 for line, _ in read_records(path))
    except InputError as error:
        assert "bytes.json" in str(error)


def test_every_problem_of_the_gold_is_reported_at_once(tmp_path, load):
    questions = [
        question("backwards", [(5, 1, "x")]),
        question("twice"),
        question("twice"),
        question("outside", video="../secret.mp4"),
        question("mute", asks=" "),
    ]
    with pytest.raises(InputError) as refusal:
        load(write_gold(tmp_path / "set", questions))
    named = [problem.split("id '")[1].split("'")[0] for problem in refusal.value.problems]
    assert named == ["backwards", "twice", "outside", "mute"]
    assert all(problem.startswith("anno.json, line ") for problem in refusal.value.problems)


def test_missing_and_corrupt_videos_are_reported_with_file_and_id(tmp_path, load):
    folder = write_dataset(tmp_path / "set", [question(name) for name in ("ok", "gone", "bad")], 1)
    (folder / "videos" / "gone.mp4").unlink()
    (folder / "videos" / "bad.mp4").write_bytes(b"not a video")
    with pytest.raises(InputError) as refusal:
        load(folder).episodes()
    assert len(refusal.value.problems) == 2
    assert "gone.mp4" in str(refusal.value) and "bad.mp4" in str(refusal.value)


def test_only_the_users_turns_are_played(tmp_path, load):
    gold = question("a")
    gold["conversation"] += [
        {"role": "user", "content": "Subtitle: later", "time": 4},
        {"role": "assistant", "content": "a red ball", "time": 1},
        {"role": "user", "content": "Subtitle: sooner", "time": "00:02"},
    ]
    [item] = load(write_gold(tmp_path, [gold])).items
    assert [turn.time for turn in item.turns] == [0, 2, 4]


def test_a_role_is_understood_or_named_and_never_guessed(tmp_path, load):
    def turns(role):
        gold = question("a")
        gold["conversation"].append({"role": role, "content": "And now?", "time": 3})
        return len(load(write_gold(tmp_path, [gold])).items[0].turns)

    assert [turns(role) for role in ("User.", "ｕｓｅｒ", "human", "GPT")] == [2, 2, 2, 1]
    with pytest.raises(InputError, match=r"conversation\[1\].role is wrong: .*'user'"):
        turns("usr")


def test_a_video_is_found_as_a_mac_would_name_it(tmp_path, load):
    folder = write_dataset(tmp_path / "set", [question("a", video="café.mp4")], 1)
    videos = folder / "videos"
    (videos / "café.mp4").rename(videos / unicodedata.normalize("NFD", "Café.MP4"))
    assert len(load(folder).episodes()[0].frames) == 2


def test_a_zip_with_a_top_folder_and_clutter_is_the_same_data_set(tmp_path, load):
    top = tmp_path / "outer" / "My set"
    write_dataset(top / "WEB", [question("a", video="视频.mp4")], 1)
    write_dataset(top / "EGO", [question("b")], 1, first_salt=1)
    write_gold(tmp_path / "outer" / "__MACOSX" / "WEB", [question("junk")])
    (top / ".DS_Store").write_bytes(b"\0")
    shutil.make_archive(tmp_path / "set", "zip", tmp_path / "outer")
    zipped = load(tmp_path / "set.zip")
    assert zipped.version == load(top).version == load(tmp_path / "outer").version
    assert [len(episode.frames) for episode in zipped.episodes()] == [2, 2]


def test_a_changed_zip_replaces_its_unpacked_copy(tmp_path, load, home):
    for names in ("a", "abc"):
        write_gold(tmp_path / "set", [question(name) for name in names])
        shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
        assert [item.id for item in load(tmp_path / "set.zip").items] == list(names)
    assert len(list(home.rglob("anno.json"))) == 1


def test_a_zip_may_not_leave_its_folder_or_swell(tmp_path, load, monkeypatch):
    with zipfile.ZipFile(tmp_path / "out.zip", "w") as archive:
        archive.writestr("../anno.json", "[]")
    with pytest.raises(InputError, match="leads outside"):
        load(tmp_path / "out.zip")
    monkeypatch.setattr("proactiveval.evaluation.zipped.SMALL_UNPACKED_SIZE", 1000)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("anno.json", " " * 1_000_000)
    with pytest.raises(TooLarge, match="times its size"):
        load(tmp_path / "big.zip")


def test_the_tracks_frame_folders_are_read_with_and_without_gold(tmp_path, load):
    folder = numbered_folder(tmp_path / "set" / "x=1%", [f"{n / 2}.png" for n in range(1, 22)])
    (folder / "question.json").write_text('{"question_id": "x=1%", "question": "What?"}')
    bare = load(tmp_path / "set")
    assert not bare.has_gold
    assert numbers_in(bare.episodes()[0].frames) == list(range(21))
    golden = load(write_gold(tmp_path / "set", [question("x=1%")]))
    assert golden.has_gold
    assert golden.episodes()[0].frames.key == bare.episodes()[0].frames.key
