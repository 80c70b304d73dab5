"""Generate the fixtures in `release_2da8e40/`. Every import below is the released code.

    git clone . /tmp/release && cd /tmp/release && git checkout 2da8e40
    PYTHONPATH=. ./run python PATH_OF_THIS_SCRIPT OUTPUT_DIRECTORY

Run it on Python 3.11. It records what that release wrote, so neither this script nor its output
follows later changes. A later release gets a fixture directory of its own.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from proactiveval.competition.accounts import create_user
from proactiveval.competition.site import open_site
from proactiveval.demo import ipibench_set, p3ibench_set, proactiveval_set, svibench_set
from proactiveval.evaluation.task import load_task
from proactiveval.operations.backups.backup import back_up
from proactiveval.operations.backups.rows import lasting, read_rows, tables_in
from proactiveval.platform.app import create_app
from proactiveval.settings import Settings
from tests.support import audits, benches, evaluations, operations, submissions
from tests.support.judge_server import JudgeServer, by_shared_words
from tests.support.platform import make_token
from tests.support.postgres import postgres_programs, running_postgres
from tests.support.tracks import ANSWERS, tiny_dataset
from tests.support.videos import numbered_video

JUDGE_PORT = 29013
PASSWORD = "the released password"
TRACK = "/api/v1/tracks/demo"
PHASE = f"{TRACK}/phases/dev"
ORGANIZER_PATHS = [
    f"{TRACK}/{name}" for name in ("teams", "datasets", "audits/1", "settings", "submissions")
] + [
    f"{PHASE}/leaderboard",
    f"{PHASE}/leaderboard?entries=predictions",
    f"{PHASE}/leaderboard?split=private&preview=true",
    "/api/v1/submissions/1/replay/episodes/1",
    "/api/v1/submissions/4/blocked",
]
PARTICIPANT_PATHS = ["/api/v1/submissions/1", "/api/v1/submissions/2", f"{TRACK}/images"]
SYSTEM = f"""\
import pathlib, time
from proactiveval_sdk import run

def answer(step):
    if step.time == 0.5:
        with open("episodes.log", "a") as log:
            log.write("started\\n")
        if pathlib.Path("stall").exists() and pathlib.Path("episodes.log").stat().st_size > 16:
            time.sleep(600)
        return {ANSWERS[0]!r}

run(answer)
"""


def write_json(path, content):
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")


def write_archive(directory, path):
    with tarfile.open(path, "w:xz") as archive:
        for child in sorted(directory.iterdir()):
            archive.add(child, child.name)


def populate_site(site, directory, judge_server):
    """Add three scored submissions, an audit, a held job and a staged rescoring."""
    competition = submissions.Contest(
        site, directory / "systems", accepts=["images", "predictions"], quotas=submissions.GENEROUS
    )
    with site.database.write() as session:
        create_user(session, "member@example.org", "Member", password=PASSWORD)
    competition.alice.submit(method="中文 ✓")
    competition.alice.submit(predictions=audits.file_of_both_answers())
    competition.entrant("Beta").submit(predictions=submissions.prediction_file(at=1.5))
    competition.work_off()
    audits.audited(competition, "blind", submission=1)

    operations.block(judge_server, "explosion")
    blocked_file = submissions.prediction_file(text="An explosion.")
    held_submission = competition.entrant("Gamma").submit(predictions=blocked_file)
    competition.work_off()
    assert competition.job(held_submission).status == "held"
    competition.opened.change(options=operations.HALF_AND_HALF)
    operations.catch_up(site, competition.backend)
    judge_server.decide = by_shared_words
    return competition


def describe_site(site, competition):
    """Return the tokens, the API responses and the rows of `site`."""
    tokens = {
        "organizer": make_token(site, competition.organizer),
        "participant": make_token(site, competition.alice.user),
    }
    client = create_app(site).test_client()
    responses = {"organizer": {}, "participant": {}}
    for role, paths in (("organizer", ORGANIZER_PATHS), ("participant", PARTICIPANT_PATHS)):
        for path in paths:
            response = client.get(path, headers={"Authorization": f"Bearer {tokens[role]}"})
            assert response.status_code == 200, (path, response.text)
            responses[role][path] = response.json
    with site.database.snapshot() as connection:
        tables = {
            table.name: [
                dict(zip(table.c.keys(), row, strict=True))
                for rows in read_rows(connection, table)
                for row in rows
            ]
            for table in lasting(tables_in(connection))
        }
    return {"tokens": tokens, "responses": responses, "tables": tables}


def generate_site(directory, judge_server, postgres=None):
    database_url = postgres and postgres.new_database()
    with TemporaryDirectory() as scratch:
        settings = Settings(home=Path(scratch, "home"), database_url=database_url)
        with closing(open_site(settings)) as site:
            competition = populate_site(site, Path(scratch), judge_server)
            write_json(directory / "expected.json", describe_site(site, competition))
        back_up(settings, directory / "backup")
        shutil.copytree(settings.home, directory / "home")
    if postgres:
        dump = [postgres.programs / "pg_dump", "--no-owner", "--inserts", "--dbname", database_url]
        (directory / "database.sql").write_bytes(subprocess.check_output(dump))


def generate_interrupted_evaluation(directory):
    """Kill `evaluate` during the third of four episodes."""
    tiny_dataset(directory / "dataset", "clip", salt=7, videos=4)
    (directory / "system.py").write_text(SYSTEM)
    (directory / "stall").touch()
    command = evaluations.cli_arguments(
        *("evaluate", "--dataset", "dataset", "--out", "run", "--judge", "openai:stand-in"),
        *("--command", "python3 system.py"),
    )
    environment = os.environ | {"PROACTIVEVAL_HOME": str(directory / "home")}
    log = directory / "episodes.log"
    with subprocess.Popen(command, cwd=directory, env=environment) as process:
        submissions.eventually(lambda: log.exists() and len(log.read_text().split()) == 3)
        process.kill()
    assert len((directory / "run" / "predictions.jsonl").read_text().splitlines()) == 2
    log.unlink()
    (directory / "stall").unlink()


def generate_scored_datasets(directory):
    """Write a dataset for each benchmark, and a home with the verdicts on its predictions."""
    datasets = directory / "datasets"
    proactiveval_set.write_dataset(datasets / "proactiveval", "pinned", 1)
    p3ibench_set.write_dataset(datasets / "p3ibench", "pinned", 7)
    ipibench_set.write_dataset(datasets / "ipibench", "pinned", 14)
    shutil.rmtree(datasets / "ipibench" / "Image")
    svibench_set.write_dataset(datasets / "svibench", "pinned", 3)
    rubric = datasets / "svibench-rubric"
    benches.write_lines(rubric / "tasks.jsonl", [benches.svi_task("1", duration_s=10)])
    benches.write_workbook(rubric / "items.xlsx", [benches.svi_row("1")])
    numbered_video(rubric / "videos" / "1.mp4", 10, fps=2)
    subtitles = evaluations.question("tv=1.%")
    subtitles["conversation"].append({"role": "user", "content": "Subtitle: 你好", "time": 8})
    evaluations.write_gold(datasets / "proactiveval-subtitles", [subtitles])

    os.environ["PROACTIVEVAL_HOME"] = str(directory / "home")
    for dataset in sorted(datasets.iterdir()):
        benchmark = dataset.name.partition("-")[0]
        task = load_task(benchmark, dataset, Settings())
        replies = [(time, f"A red ball, number {time}.") for time in range(1, 12, 2)]
        predictions = evaluations.write_predictions(
            directory / f"{dataset.name}.jsonl", {item.id: replies for item in task.items}
        )
        result = evaluations.cli_json(
            *("score", "--benchmark", benchmark, "--gold", dataset, "--predictions", predictions),
            *("--judge", "openai:stand-in"),
        )
        print(dataset.name, task.version, result["score"])


def main():
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    with JudgeServer(port=JUDGE_PORT) as server, running_postgres(postgres_programs()) as postgres:
        os.environ.update(server.environment, PROACTIVEVAL_JUDGE_RETRY_SECONDS="0.005")
        generators = {
            "site-sqlite": lambda directory: generate_site(directory, server),
            "site-postgresql": lambda directory: generate_site(directory, server, postgres),
            "interrupted-evaluation": generate_interrupted_evaluation,
            "scored-datasets": generate_scored_datasets,
        }
        for name, generate in generators.items():
            with TemporaryDirectory() as directory:
                generate(Path(directory))
                write_archive(Path(directory), output_directory / f"{name}.tar.xz")


if __name__ == "__main__":
    main()
