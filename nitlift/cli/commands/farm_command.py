"""`nitlift farm`."""

import argparse
from pathlib import Path
from typing import Any

from nitlift.cli.commands.convert_command import add_conversion_options, report
from nitlift.cli.job_log import JobLog, open_job, open_log
from nitlift.cli.options import add_task_options, count
from nitlift.errors import Error, InputError, exit_code_of
from nitlift.files import check_destinations
from nitlift.render.farm.plan import DEFAULT_CHUNK_FRAMES, STEPS, Job, read_plan

_MAX_NAMED = 10


def declare(farm: argparse.ArgumentParser) -> None:
    add_action = farm.add_subparsers(title="actions", metavar="ACTION", required=True).add_parser

    parser = add_action("run", help="run a batch on Dask")
    parser.set_defaults(run=run)
    where = _add_batch(parser).add_mutually_exclusive_group()
    where.add_argument(
        "--workers",
        metavar="N",
        type=count,
        help="how many workers to start on this machine (default: one for each CPU or GPU)",
    )
    where.add_argument("--scheduler", metavar="ADDRESS|FILE", help="use this Dask scheduler and its workers")
    where.add_argument("--slurm", metavar="N", type=count, help="keep N workers running as SLURM jobs")

    parser = add_action("template", help="write a batch as an Open Job Description template")
    parser.set_defaults(run=template)
    _add_batch(parser)
    parser.add_argument("path", metavar="TEMPLATE", type=Path, help="the template to write, as .json or .yaml")

    parser = add_action("task", help="run one task of a template")
    parser.set_defaults(run=task)
    parser.add_argument("path", metavar="PLAN", type=Path, help="the plan that `nitlift farm template` wrote")
    parser.add_argument("step", choices=STEPS, help="the step of the job")
    parser.add_argument("index", type=int, help="the number of the task in that step")
    parser.add_argument(
        "--path-mapping", metavar="FILE", type=Path, help="the path mapping rules that OpenJD gives the task"
    )
    add_task_options(parser)


def _add_batch(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    parser.add_argument("source", metavar="IN", help="a folder, a CSV list, or one clip or sequence")
    parser.add_argument("output", metavar="OUT", help="a folder; for one source, also a file or a sequence")
    files = add_conversion_options(parser, "hevc, prores-4444 or dnxhr-hqx")
    files.add_argument(
        "--format",
        dest="file_format",
        metavar="SUFFIX",
        help="the format of the outputs, such as mov, mp4 or exr (default: the source's)",
    )
    files.add_argument("--resume", action="store_true", help="changes nothing, because a batch always resumes")
    group = add_task_options(parser)
    group.add_argument(
        "--chunk",
        metavar="FRAMES",
        type=count,
        default=DEFAULT_CHUNK_FRAMES,
        help="the most frames in one task (default: %(default)s)",
    )
    return group


def run(
    log: str, threads: int | None, workers: int | None, scheduler: str | None, slurm: int | None, **batch: Any
) -> None:
    with open_log(log) as events:
        from nitlift.backends.devices import kernel_device
        from nitlift.render.farm import clusters
        from nitlift.render.farm.dispatch import run_jobs

        jobs, on_gpus = _jobs(events, **batch), batch["device"] == "cuda"
        if scheduler:
            cluster = clusters.existing_cluster(scheduler)
        elif slurm:
            cluster = clusters.slurm_cluster(slurm, threads, on_gpus=on_gpus)
        else:
            on_gpus = kernel_device(batch["device"]) == "cuda"  # or `auto` would put a worker for each CPU on one GPU
            cluster = clusters.local_cluster(clusters.worker_environments(workers, threads, on_gpus=on_gpus))
        failed: list[tuple[str, int]] = []
        with cluster as client, events.progress() as progress:
            for outcome in run_jobs(client, jobs, threads, progress):
                if outcome.failure:
                    events.failed(*outcome.failure, outcome.job.source)
                    failed.append((outcome.job.source, outcome.failure.exit_code))
                else:
                    report(outcome.result, outcome.job.output, events)
        _summarise(events, f"converted {len(jobs) - len(failed)} of {len(jobs)}", failed)


def template(path: Path, log: str, threads: int | None, **batch: Any) -> None:
    from nitlift.render.farm.tasks import plan_job
    from nitlift.render.farm.template import write_template

    with open_log(log) as events:
        if path.suffix.lower() not in (".json", ".yaml", ".yml"):
            raise InputError(f"a template's name ends in .json or .yaml, and {path} does not")
        jobs, plans, failed = _jobs(events, **batch), [], []
        shot_files = [Path(job.options["shots"]) for job in jobs if job.options.get("shots")]
        check_destinations([path], filter(Path.exists, shot_files), batch["overwrite"])
        for job in jobs:
            try:
                plans.append(plan_job(job))
            except Error as error:
                events.failed(str(error), exit_code_of(error), job.source)
                failed.append((job.source, exit_code_of(error)))
        if plans:
            write_template(plans, path, threads)
        _summarise(events, f"planned {len(plans)} of {len(jobs)}{f' in {path}' * bool(plans)}", failed)


def task(path: Path, step: str, index: int, path_mapping: Path | None, log: str, threads: int | None) -> None:
    from nitlift.render.farm.tasks import run_task

    with open_job(log, threads) as events:
        plan = read_plan(path, path_mapping)
        with events.progress() as progress:
            result = run_task(plan, step, index, progress)
        if step == "render":
            report(result, plan.job.output, events)
            return
        for note in result.notes:
            events.note(note)
        events.done(f"finished {plan.job.output}" if step == "join" else f"analysed part {index} of {plan.job.source}")


def _jobs(
    events: JobLog, source: str, output: str, file_format: str | None, chunk: int, resume: bool, **options: Any
) -> list[Job]:
    from nitlift.render.farm.batch import list_jobs

    notes: dict[str, None] = {}
    jobs = list_jobs(source, output, options, notes.setdefault, file_format, chunk)
    for note in notes:
        events.note(note)
    return jobs


def _summarise(events: JobLog, message: str, failed: list[tuple[str, int]]) -> None:
    if not failed:
        events.summary(message)
        return
    names = ", ".join(source for source, _ in failed[:_MAX_NAMED]) + ", and more" * (len(failed) > _MAX_NAMED)
    is_hopeless = all(exit_code == InputError.exit_code for _, exit_code in failed)
    raise (InputError if is_hopeless else Error)(f"{message}; failed: {names}")
