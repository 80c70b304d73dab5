"""Small P³IBench, IPIBench and SVI-Bench data sets, and scoring them with no files or database."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

from tests.support.judge_server import by_shared_words

IPI_GROUPS = {
    "Proactive_Monitoring": "Proactive_Timing Proactive_Understanding Repeated_Proactiveness",
    "Proactive_Task_Management": "Task_Cancellation Task_Modification Multi_task_Management",
    "Interleaved_Reactive_Proactive": "Reactive_to_Proactive Reactive_under_Proactive "
    "Reactive_after_Proactive",
}
ORIGIN = 2257
DATA_DIRECTORY = Path(__file__).parents[1] / "data"
CASES_DIRECTORY = DATA_DIRECTORY / "cases"


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def p3i_sample(name, targets, duration=300, **fields):
    """`targets` are (time, text) pairs."""
    return {
        "question_id": name,
        "video": f"{name}.mp4",
        "duration": duration,
        "conversation": [{"role": "user", "time": 0, "content": "Tell me when."}],
        "response": [{"time": time, "content": text} for time, text in targets],
        **fields,
    }


def write_p3i(folder, prompt="Watch closely.", **sets):
    for name, samples in sets.items():
        content = {"task_prompt": {"role": "system", "content": prompt}, "videos": samples}
        write_json(folder / name / f"{name}.json", content)
    return folder


def ipi_record(task, answers, asked=(0,), name=1, subtype="Object", seconds=60, **fields):
    """Times are on the system's clock. An answer is a time, a list of texts or a whole record."""

    def answer(given):
        if isinstance(given, list):
            return {"text_list": given}
        given = given if isinstance(given, dict) else {"trigger_time": given}
        return {key: ORIGIN + v if key.endswith("_time") else v for key, v in given.items()}

    return {
        "id": name,
        "task": f"{ipi_group(task)}/{task}/{subtype}".replace("_", " "),
        "data": "Ego4D",
        "video_st": ORIGIN,
        "video_ed": ORIGIN + seconds,
        "question": [{"text": 'Say "<attention>" then.', "t": ORIGIN + time} for time in asked],
        "answer": [answer(given) for given in answers],
        **fields,
    }


def ipi_group(task):
    return next(group for group, tasks in IPI_GROUPS.items() if task in tasks.split())


def write_ipi(folder, records, top="Benchmark"):
    files = {}
    for record in records:
        files.setdefault(record["task"].split("/")[1].replace(" ", "_"), []).append(record)
    for task, its_records in files.items():
        write_json(folder / top / ipi_group(task) / f"{task}.json", its_records)
    return folder


def svi_task(name, events=None, queries=((0, 'Say "a cup" when you see one.'),), **fields):
    """An event is a (time, content) pair or a whole record. With None, it needs a workbook."""
    task = {
        "id": name,
        "category": "监控预警",
        "local_video_path": f"videos/{name}.mp4",
        "duration_s": 60,
        "queries": [{"query": text, "query_time_s": time} for time, text in queries],
    }
    if events is not None:
        task["events"] = [
            event if isinstance(event, dict) else {"time": event[0], "content": event[1]}
            for event in events
        ]
    return task | fields


def svi_row(name, applies="1234", **cells):
    row = {
        "id": name,
        "分类": "监控预警",
        "场景标签": f"场景{name}",
        "用户 query": "看到杯子时提醒我",
        "query发送时间": "视频开始",
        "视频时长": "10s",
        "触发点(文字描述)": "杯子出现",
        "期望响应窗口": "2秒内",
        "期望关键信息": "红色的杯子",
    }
    for number in "12345":
        row[f"D{number} 适用"] = "是" if number in applies else "否"
        row[f"D{number} G/F/P 阈值"] = (
            f"G: 全对{number} F: 一处错 P: 更多" if number in applies else "-"
        )
    return row | cells


def write_workbook(path, rows, sheet="题目池", above=()):
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "说明"
    items = book.create_sheet(sheet)
    for values in (*above, rows[0], *(row.values() for row in rows)):
        items.append(list(values))
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(path)
    return path


class WordJudge:
    """Verdicts by shared words, with a log of what was asked."""

    name, practice = "words", False

    def __init__(self):
        self.requests = []

    async def ask_all(self, requests):
        verdicts = []
        for request in requests:
            self.requests.append(request)
            verdict = by_shared_words("", request.material, request.schema.model_json_schema())
            verdicts.append(request.schema.model_validate(verdict))
        return verdicts


def loaded(benchmark, path, **options):
    from proactiveval.evaluation.task import load_task
    from proactiveval.settings import Settings

    return load_task(benchmark, path, Settings(), options=options)


def graded(benchmark, path, said, failed=(), **options):
    """`said` is a prediction file, or maps ids to replies: (time, text) or (time, text, True)."""
    from proactiveval.errors import Failure
    from proactiveval.evaluation.failures import FailureTally
    from proactiveval.evaluation.grader import Grader
    from proactiveval.progress import unwatched
    from proactiveval.sandbox_runner.transcript import Reply, Transcript

    task, judge = loaded(benchmark, path, **options), WordJudge()
    if isinstance(said, dict):
        transcripts = [
            Transcript(
                name,
                tuple(Reply(*reply) for reply in replies),
                Failure.CRASHED if name in failed else None,
                steps=1,
            )
            for name, replies in said.items()
        ]
    else:
        transcripts = task.read_predictions(said)

    async def grade():
        grader = Grader(task, FailureTally(len(task.items), 1), unwatched)
        for transcript in transcripts:
            grader.add(transcript)
        grader.close()
        await grader.run(judge)
        return await grader.result(judge)

    result = asyncio.run(grade())
    return SimpleNamespace(
        **result.summary.metrics,
        score=result.summary.score,
        summary=result.summary,
        grades=result.grades,
        sums=result.sums,
        task=task,
        asked=judge.requests,
    )
