"""A split's inputs as a zip. It is made of what a system would be played, so it holds no gold."""

import re
from collections.abc import Iterator, Sequence

from zipstream import ZipStream

from proactiveval.benchmarks.dialogue import get_first_request
from proactiveval.benchmarks.inputs import (
    INDEX_FILE,
    QUESTION_FILE,
    InputQuestion,
    InputsIndex,
    InputTurn,
)
from proactiveval.competition.access import is_organizer, require_team
from proactiveval.competition.datasets import task_for
from proactiveval.competition.lookup import active_scoring, has_opened, scoring_config
from proactiveval.competition.site import Site
from proactiveval.competition.visibility import inputs_are_shown
from proactiveval.errors import Forbidden, NotFound
from proactiveval.sandbox_runner.episode import Episode
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.tracks import Phase, Split, Track

PLAIN_NAME = re.compile(r"[A-Za-z0-9][\w.=%+-]{0,99}(?<!\.)", re.ASCII)


def download_inputs(
    site: Site, user: User, track: Track, phase: Phase, split: str
) -> Iterator[bytes]:
    """Checks access at once, then gives the zip piece by piece."""
    with site.database.read() as session:
        if not is_organizer(session, user, track):
            require_team(session, user, track)
            if not has_opened(phase):
                raise Forbidden("The inputs can be downloaded once the phase has opened.")
        scoring = scoring_config(active_scoring(session, phase))
    shown = {name.value: name for name in Split if inputs_are_shown(scoring, name)}
    if split not in shown:
        offered = f"It offers: {', '.join(shown)}." if shown else "It offers none."
        raise NotFound(f"This phase offers no '{split}' inputs. {offered}")
    task = task_for(site, track, scoring, shown[split])
    return zipped(task.benchmark.name, task.episodes())


def zipped(benchmark: str, episodes: Sequence[Episode]) -> Iterator[bytes]:
    archive = ZipStream()
    for name, data in _files(benchmark, episodes):
        archive.add(data, name)
        yield b"".join(archive.all_files())
    yield b"".join(archive.footer())


def _files(benchmark: str, episodes: Sequence[Episode]) -> Iterator[tuple[str, bytes]]:
    contents = InputsIndex(benchmark=benchmark, interval=episodes[0].interval)
    yield INDEX_FILE, contents.model_dump_json().encode()
    taken = {INDEX_FILE}
    for number, episode in enumerate(episodes, 1):
        # An id may be any text, and the folder must unpack on any system.
        usable = PLAIN_NAME.fullmatch(episode.id) and episode.id.lower() not in taken
        folder = episode.id if usable else f"_{number}"
        taken.add(episode.id.lower())
        question = InputQuestion(
            question_id=episode.id,
            question=get_first_request(episode.turns),
            conversation=[
                InputTurn(content=turn.text, time=turn.time, own_step=turn.own_step)
                for turn in episode.turns
            ],
        )
        yield f"{folder}/{QUESTION_FILE}", question.model_dump_json(indent=1).encode()
        with episode.frames.open() as reader:
            for index, time in enumerate(episode.frames.times):
                frame = reader.read(index)
                yield f"{folder}/{time}.{'png' if frame.format == 'png' else 'jpg'}", frame.data
