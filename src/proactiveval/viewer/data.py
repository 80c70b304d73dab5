"""What the viewer's script reads: an index of episodes, then one episode at a time."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from proactiveval.benchmarks.base import Grade, Item
from proactiveval.benchmarks.dialogue import get_first_request
from proactiveval.errors import Failure
from proactiveval.media.frames import Frames
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sandbox_runner.transcript import Transcript

QUESTION_LENGTH = 120


class ListedEpisode(BaseModel):
    number: int = Field(description="Its place in the data set, from 0.")
    id: str
    subset: str
    question: str
    lost: list[float | None] = Field(description="Points lost by each system, if it was judged.")


class ReplayIndex(BaseModel):
    systems: list[str]
    episodes: list[ListedEpisode] = Field(description="Those where most was lost come first.")
    episode_url: str = Field(description="An episode's address, with NUMBER for its number.")


class ReplayRun(BaseModel):
    transcript: Transcript | None
    grade: Grade | None
    failed: Failure | None


class ReplayEpisode(BaseModel):
    number: int
    id: str
    duration: float
    question: str = Field(description="The first user turn that is not a subtitle.")
    turns: list[Turn]
    runs: list[ReplayRun]
    frame_times: list[float]
    frame_url: str | None = Field(description="A frame's address, with INDEX for its index.")


def listed(number: int, item: Item[Any], lost: Sequence[float | None]) -> ListedEpisode:
    question = get_first_request(item.turns)[:QUESTION_LENGTH]
    return ListedEpisode(
        number=number, id=item.id, subset=item.subset, question=question, lost=list(lost)
    )


def by_points_lost(episodes: Sequence[ListedEpisode]) -> list[ListedEpisode]:
    return sorted(episodes, key=lambda episode: -(episode.lost[0] or 0))


def replay_episode(
    number: int,
    item: Item[Any],
    runs: Sequence[tuple[Transcript | None, Grade | None]],
    frames: Frames | None,
    frame_url: str | None,
) -> ReplayEpisode:
    """Without frames, the timeline runs to the last thing that happens."""
    ends = [frames.duration if frames else item.duration or 0, *(t.time for t in item.turns)]
    shown = []
    for transcript, grade in runs:
        ends += [reply.time for reply in transcript.replies] if transcript else []
        ends += [target.end for target in grade.targets] if grade else []
        failed = (grade.failed if grade else None) or (transcript.failed if transcript else None)
        shown.append(ReplayRun(transcript=transcript, grade=grade, failed=failed))
    return ReplayEpisode(
        number=number,
        id=item.id,
        duration=max(ends) or 1,
        question=get_first_request(item.turns),
        turns=list(item.turns),
        runs=shown,
        frame_times=list(frames.times) if frames else [],
        frame_url=frame_url if frames else None,
    )
