from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proactiveval.competition.config import TrackSpec
from proactiveval.competition.faults import inner_model
from proactiveval.competition.instants import format_instant, parse_instant
from proactiveval.competition.track_file import TrackFile
from proactiveval.errors import InputError, TooLarge

TEXT = """\
slug: demo
title: 演示
phases:
  - slug: dev
    title: Development
    closes_at: 2030-03-01 23:59 Asia/Shanghai
    accepts: images
    quotas:
      daily: 3
    limits:
      memory: 16 GiB
    scoring:
      judge: local
      options:
        omega: 0.5
      splits:
        smoke: {dataset: smoke}
        public: {dataset: public}
"""


@pytest.fixture
def read(tmp_path):
    for name in ("smoke", "public"):
        (tmp_path / name).mkdir()

    def read(text, encoding="utf-8"):
        (tmp_path / "track.yaml").write_bytes(text.encode(encoding))
        return TrackFile(tmp_path / "track.yaml").settled

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_means_the_same(read, encoding):
    assert read(TEXT.replace("\n", "\r\n\r\n"), encoding) == read(TEXT)


@pytest.mark.parametrize("title", ["no", "2027", "1.10", "12:30", "010", "2027-01-01"])
def test_text_that_yaml_would_convert_stays_as_typed(read, title):
    assert read(TEXT.replace("演示", title)).title == title


def test_a_phase_can_repeat_another_with_changes(read):
    text = TEXT.replace("- slug: dev", "- &dev\n    slug: dev") + "  - {slug: final, <<: *dev}\n"

    dev, final = read(text).phases

    assert final == dev.model_copy(update={"slug": "final"})
    assert dev.limits.memory == 16 * 1024**3 and dev.scoring.options["omega"] == 0.5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("daily", "dayly", "line 9: phases.dev.quotas.dayly: .* Did you mean 'daily'"),
        ("omega", "omgea", "line 15: .* Did you mean 'omega'"),
        ("{dataset: public}", "{dataset: public, acess: open}", "line 18: .* mean 'access'"),
        ("public: ", "test: ", "line 18: .*'smoke', 'public' or 'private'"),
        ("daily: 3", "daily: 3\n      daily: 4", "line 10: 'daily' is already set on line 9"),
        (" Asia/Shanghai", "", "line 6: .* has no time zone"),
        (" 23:59 Asia/Shanghai", "", "line 6: .* needs a date with the year first, a time"),
        ("Asia/Shanghai", "Asia/Shangai", "Did you mean Asia/Shanghai"),
        ("Asia/Shanghai", "EST", "'EST' does not name one time zone"),
        ("03-01 23:59 Asia/Shanghai", "10-27 02:30 Europe/Berlin", "twice or never"),
        ("03-01", "02-30", "line 6: .*day"),
        ("16 GiB", "16", "line 11: .* with its unit"),
        ("      daily: 3\n", "", "line 8: .* has no value"),
        ("    title: Development\n", "", "line 4: phases.dev.title: This setting is required"),
        ("title: Development", "title: Round 1: Dev", "line 5: this is not YAML.* quotes"),
        ("      daily", "\tdaily", "line 9: this is not YAML.* spaces"),
        ("title: Development", "title: !important", "line 5: .* needs quotes"),
        ("slug: demo", "slug: My Track", "line 1: slug: Use lower-case"),
        ("judge: local", "judge: gpt-4", "line 13: .* names no judge"),
        ("omega: 0.5", "pauc_weight: 0.5", "line 14: .* add up to 1"),
        ("dataset: public", "dataset: pubic", "line 18: .* no folder or zip 'pubic'"),
        ("        smoke: {dataset: smoke}\n", "", "line 16: .* needs a smoke split"),
        ("        public: {dataset: public}\n", "", "Nothing would be ranked"),
        ("accepts: images", "accepts: predictions", "line 7: .* access to 'inputs'"),
        ("accepts: images", "opens_at: 2031-01-01 00:00 UTC", "close after it opens"),
        ("accepts: images", "reveals_at: 2030-01-01 00:00 UTC", "cannot appear while"),
        ("accepts: images", "advance: {top: 3, to: dev}", "No later phase"),
        (TEXT, "# nothing yet\n", "holds no settings"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_line_and_fix(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TEXT.replace(old, new))


def test_mistakes_are_listed_together_in_the_order_of_the_file(read):
    with pytest.raises(InputError) as caught:
        read(TEXT.replace("daily", "dayly").replace("16 GiB", "lots").replace("demo", "Demo"))

    assert [problem.split(":")[0] for problem in caught.value.problems] == [
        "line 1",
        "line 9",
        "line 11",
    ]


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize("text", ["[" * 5000, "a: &a [*a]", ALIASES, "#" * 3_000_000], ids=len)
def test_a_file_past_the_limits_is_refused(read, text):
    with pytest.raises(TooLarge):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "2030-07-01T12:00:00Z",
        "2030-07-01 20:00 +08:00",
        "2030/7/1 20:00 UTC+8",
        "2030-07-01 17:30:00 +0530",
        "2030-07-01 00:00 AoE",
        "2030-07-01 08:30 GMT-3:30",
        "2030-07-01 14:00 europe/berlin",
    ],
)
def test_every_way_to_name_a_zone_gives_the_same_instant(text):
    assert parse_instant(text) == datetime(2030, 7, 1, 12, tzinfo=UTC)


@given(st.datetimes(), st.integers(2000, 2999), st.integers(-14 * 60, 14 * 60))
def test_an_instant_is_shown_as_text_that_reads_back(moment, year, minutes):
    moment = moment.replace(year, day=1, tzinfo=timezone(timedelta(minutes=minutes)))

    assert parse_instant(format_instant(moment)).isoformat() == moment.isoformat()


def test_a_text_left_blank_is_empty(read):
    assert read(TEXT + "summary:\nrules:\n") == read(TEXT)


def test_the_reference_names_every_setting():
    reference = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8")

    def names(model):
        for name, field in model.model_fields.items():
            yield name
            if inner := inner_model(field.annotation):
                yield from names(inner)

    assert [name for name in names(TrackSpec) if f"`{name}" not in reference] == []
