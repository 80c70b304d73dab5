"""Small gold files, prediction files and systems, and the command line that takes them."""

import io
import json
import shlex
import subprocess
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import pytest


def question(name, spans=((1, 5, "a red ball"),), video=None, asks="What appears?", **fields):
    return {
        "video": video or f"{name}.mp4",
        "question_id": name,
        "conversation": [{"role": "user", "content": asks, "time": 0}],
        "answer": [{"content": text, "reply_timespan": [start, end]} for start, end, text in spans],
        **fields,
    }


def write_gold(folder, questions):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "anno.json").write_text(json.dumps(questions, indent=1))
    return folder


def write_dataset(folder, questions, seconds=6, first_salt=0):
    """The gold, with a frame-numbered video for each name that it uses."""
    from tests.support.videos import numbered_video

    for salt, video in enumerate(dict.fromkeys(q["video"] for q in questions), first_salt):
        numbered_video(folder / "videos" / video, seconds, fps=4, salt=salt)
    return write_gold(folder, questions)


def write_predictions(path, replies, **fields):
    """`replies` maps an id to its (time, text) pairs."""
    rows = (
        {
            "question_id": name,
            "model_response_list": [{"time": time, "content": text} for time, text in said],
            **fields,
        }
        for name, said in replies.items()
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def command_for(folder, body):
    """A command for the system whose `step` function has this body."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "system.py").write_text(
        "import os, time\nfrom proactiveval_sdk import run\ndef answer(step):\n"
        f"{textwrap.indent(textwrap.dedent(body), '    ')}\nrun(answer)\n"
    )
    return shlex.join([sys.executable, str(folder / "system.py")])


def cli_arguments(*arguments):
    return [sys.executable, "-m", "proactiveval", *map(str, arguments)]


def run_cli(*arguments):
    """Runs the command in this process, and gives what `subprocess.run` would."""
    from proactiveval.cli import main

    words = ["proactiveval", *map(str, arguments)]
    with (
        mock.patch.object(sys, "argv", words),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ending,
    ):
        main()
    code = ending.value.code or 0
    if isinstance(code, str):
        return subprocess.CompletedProcess(words, 1, out.getvalue(), errors.getvalue() + code)
    return subprocess.CompletedProcess(words, code, out.getvalue(), errors.getvalue())


def cli_json(*arguments):
    done = run_cli(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
