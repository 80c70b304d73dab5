import pytest

from tests.support.kit import steps_of


@pytest.fixture
def window(load_project):
    return load_project("transformers")("sliding_window").SlidingWindow


def reading_aloud(prompt, frames, max_tokens):
    return frames[-1].data.decode()


def test_it_says_what_is_new_and_keeps_quiet_otherwise(window):
    shown = [b"NO REPLY", b"A cat.", b"a cat.", b" No.", b"A cat.", b"No cat."]

    said = steps_of(window(reading_aloud), (shown[0], "Any cats?"), *zip(shown[1:]))

    assert said == {1: "A cat.", 4: "A cat.", 5: "No cat."}


def test_a_question_between_frames_is_answered_even_with_a_repeat_or_a_no(window):
    said = steps_of(window(reading_aloud), (b"No.", "Any cats?"), (None, "Any dogs?"))

    assert said == {1: "No."}


def test_the_model_is_not_asked_before_there_is_a_frame_and_a_request(window):
    assert steps_of(window(None), (None, "Any cats?")) == {}
    assert steps_of(window(None), (b"A cat.",)) == {}


def test_subtitles_do_not_push_the_request_out_of_the_prompt(window):
    subtitles = [(b"frame", f"Subtitle: {{line {number}}}") for number in range(30)]

    prompt = steps_of(window(lambda prompt, *_: prompt[:-60]), (b"frame", "Cats?"), *subtitles)[30]

    assert "Cats?" in prompt and "{line 29}" in prompt and "{line 5}" not in prompt


def test_sliding_window_keeps_latest_request_when_subtitles_follow(window):
    subtitles = [(b"frame", f"Subtitle: line {index}") for index in range(20)]
    steps = [(b"frame", "Subtitle: first"), (b"frame", "Cats?"), (b"frame", "Dogs?"), *subtitles]

    prompt = steps_of(window(lambda prompt, *_: prompt[:-60]), *steps)[22]

    assert "Cats?\nDogs?" in prompt and "Subtitle: first" not in prompt


def test_sliding_window_does_not_repeat_reply_when_subtitle_arrives(window):
    steps = [(b"A cat.", "Any cats?"), (b"A cat.", "Subtitle: Hello."), (b"A cat.", "And now?")]

    assert steps_of(window(reading_aloud), *steps) == {0: "A cat.", 2: "A cat."}
