"""Data sets of any size for the four benchmarks, drawn at random from a fixed seed."""

import random
from itertools import cycle
from pathlib import Path

from proactiveval.benchmarks.p3ibench.dataset import COMPOSITIONAL, SETS
from tests.support import benches
from tests.support.evaluations import question, write_gold, write_predictions
from tests.support.videos import numbered_folder, numbered_video

PREDICTIONS = "predictions.jsonl"
CLIP_SECONDS = 8
QUESTIONS_PER_VIDEO = 10
WHO = ("A man", "Two children", "The cook", "A courier", "一位女士", "Zoë", "A grey cat")
DOES = ("picks up", "drops", "walks past", "opens", "points at", "carries off")
WHAT = ("a red ball", "the door", "three boxes", "a crème brûlée", "一个杯子", "the blue van")
IPI_KINDS = [
    ("Proactive_Timing", [20], (0,), "Object"),
    ("Proactive_Understanding", [{"trigger_time": 20, "text": "red"}], (0,), "Attribute"),
    ("Repeated_Proactiveness", [10, 25, 40], (0,), ""),
    ("Task_Cancellation", [10, 40], (0, 20), ""),
    ("Task_Modification", [10, 40], (0, 20), ""),
    ("Multi_task_Management", [10, 40], (0,), ""),
    ("Reactive_to_Proactive", [["red"], 40], (5, 10), ""),
    ("Reactive_under_Proactive", [40, ["red"], ["two"]], (0, 5, 10), ""),
    ("Reactive_after_Proactive", [3, ["red"]], (0, 5), ""),
]


def sentence(chance: random.Random) -> str:
    return f"{chance.choice(WHO)} {chance.choice(DOES)} {chance.choice(WHAT)}."


def clip_of(number: int) -> str:
    return f"{number // QUESTIONS_PER_VIDEO}.mp4"


def write_clips(folder: Path, questions: int) -> None:
    for number in range(0, questions, QUESTIONS_PER_VIDEO):
        numbered_video(folder / "videos" / clip_of(number), CLIP_SECONDS, 2, salt=number)


# To be played


def playable_proactiveval(folder: Path, count: int) -> None:
    """Each question has one to three spans, of which only the first holds the third second."""
    chance, questions = random.Random(count), []
    for number in range(count):
        starts = [chance.uniform(0, 3), *(chance.uniform(4, 6) for _ in range(chance.randrange(3)))]
        spans = [(start, min(start + 3, CLIP_SECONDS), sentence(chance)) for start in starts]
        asks = f"What happens at camera {number}?"
        questions.append(question(f"q={number}", spans, clip_of(number), asks))
    write_clips(folder, count)
    write_gold(folder, questions)


def playable_long_video(folder: Path, minutes: int) -> None:
    chance = random.Random(minutes)
    numbered_video(folder / "videos" / "long.mp4", 60 * minutes, 2, size=(320, 180))
    spans = [(start, start + 29, sentence(chance)) for start in range(0, 60 * minutes, 120)]
    write_gold(folder, [question("long", spans)])


def playable_p3ibench(folder: Path, count: int) -> None:
    chance = random.Random(count)
    for name in ("Perception_Object", "Prediction_Crime"):
        samples = [
            benches.p3i_sample(n, [(chance.uniform(1, 7), "cup")], CLIP_SECONDS, video=clip_of(n))
            for n in range(count // 2)
        ]
        benches.write_p3i(folder, **{name: samples})
        write_clips(folder / name, len(samples))


def playable_ipibench(folder: Path, count: int) -> None:
    chance, task, seconds = random.Random(count), "Proactive_Timing", 4
    frames = folder / "Image" / benches.ipi_group(task) / task
    for number in range(count):
        names = [f"{benches.ORIGIN + second}.png" for second in range(seconds + 1)]
        numbered_folder(frames / str(number), names, salt=number)
    records = [
        benches.ipi_record(task, [chance.randrange(seconds)], name=number, seconds=seconds)
        for number in range(count)
    ]
    benches.write_ipi(folder, records)


def playable_svibench(folder: Path, count: int) -> None:
    """Its gold is prose, so each item goes through the five-stage judge."""
    chance = random.Random(count)
    rows = [benches.svi_row(f"A{n}", 期望关键信息=f"{n}. {sentence(chance)}") for n in range(count)]
    benches.write_workbook(folder / "items.xlsx", rows)
    index = [{"id": f"A{number}", "video": clip_of(number)} for number in range(count)]
    benches.write_lines(folder / "media_index.jsonl", index)
    write_clips(folder, count)


# To be scored: gold, and predictions with `replies` to each question


def answered_proactiveval(folder: Path, count: int, replies: int = 2) -> None:
    chance = random.Random(count)
    questions = [question(f"q{n}", [(0, 60, sentence(chance))]) for n in range(count)]
    said = {
        f"q{n}": [(chance.uniform(0, 60), sentence(chance)) for _ in range(replies)]
        for n in range(count)
    }
    write_predictions(write_gold(folder, questions) / PREDICTIONS, said)


def answered_ipibench(folder: Path, count: int, replies: int = 4) -> None:
    chance, records, said = random.Random(count), [], {}
    for number, (task, answers, asked, subtype) in zip(range(count), cycle(IPI_KINDS)):
        records.append(benches.ipi_record(task, answers, asked, number, subtype))
        triggers = [(second, "<attention> red") for second in chance.sample(range(61), replies)]
        said[f"{task}/{number}"] = [(5, "It is red."), *triggers]
    write_predictions(benches.write_ipi(folder, records) / PREDICTIONS, said)


def answered_p3ibench(folder: Path, count: int, replies: int = 13) -> None:
    chance, sets, said = random.Random(count), {name: [] for name in SETS.values()}, {}
    for number, name in zip(range(count), cycle(sets)):
        texts = ("start", "end") if name == COMPOSITIONAL else ("Turn off the stove.", "A cup.")
        targets = list(zip(sorted(chance.sample(range(300), 4)), cycle(texts)))
        sets[name].append(benches.p3i_sample(f"q{number}", targets))
        said[f"q{number}"] = [(t, chance.choice(texts)) for t in chance.sample(range(301), replies)]
    write_predictions(benches.write_p3i(folder, **sets) / PREDICTIONS, said)


def answered_svibench(folder: Path, count: int, replies: int = 4) -> None:
    chance, tasks, said = random.Random(count), [], {}
    for number in range(count):
        events = [(time, chance.choice(WHAT)) for time in chance.sample(range(60), 3)]
        tasks.append(benches.svi_task(f"A{number}", events))
        said[f"A{number}"] = [(chance.uniform(0, 60), chance.choice(WHAT)) for _ in range(replies)]
    benches.write_lines(folder / "tasks.jsonl", tasks)
    write_predictions(folder / PREDICTIONS, said)


def labels(folder: Path, count: int) -> Path:
    chance = random.Random(count)
    rows = [
        {
            "question": f"What happens at camera {number}?",
            "reference": sentence(chance),
            "answer": f"{sentence(chance)} {sentence(chance)}",
            "coverage": chance.randrange(3),
        }
        for number in range(count)
    ]
    return benches.write_lines(folder / "labels.jsonl", rows)
