"""Whole farm jobs: on Dask, through OpenJD, and while things die. NITLIFT_KILLS sets how often they do."""

import json
import os
import random
import shutil
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest
import torch

import nitlift
from nitlift.cli.main import main
from nitlift.media.stamp import is_intact
from nitlift.render.farm.plan import STEPS, Job, read_plan
from nitlift.render.farm.tasks import plan_job, run_task
from nitlift.render.sinks.clip_sink import ClipSink
from tests.pipeline.test_time import pan
from tests.render.test_files import ffmpeg, probe
from tests.support import FOOTAGE, needs_ffmpeg, write_pixels

pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
pytest.importorskip("cryptography")
clusters, run = (import_module(f"nitlift.render.farm.{name}") for name in ("clusters", "dispatch"))

pytestmark = needs_ffmpeg

AWKWARD = """Été 'a' "b" $HOME `id` {{Param.X}};"""
DRAFT = {"quality": "draft"}
KILLS = int(os.environ.get("NITLIFT_KILLS", 2))
FRAMES = 42
THREADS = str(torch.get_num_threads())  # those of the single pass


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Real footage with a cut at frame 30 if there is any, with sound and drop-frame timecode."""
    path, real = tmp_path_factory.mktemp("sdr") / f"{AWKWARD}.mov", FOOTAGE / "sdr-video" / "h264_shot_cuts.mp4"
    picture = ["-i", real] if real.exists() else ["-f", "lavfi", "-i", "testsrc2"]
    encoding = f"-vf scale=96:48 -g 12 -pix_fmt yuv420p -t {FRAMES * 1.001 / 30} -timecode 00:59:59;00".split()
    ffmpeg("-r", "30000/1001", *picture, "-f", "lavfi", "-i", "sine=r=48000", *encoding, path)
    return path


@pytest.fixture(scope="module")
def one_pass(clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_pass")
    for name in ("hdr.mov", "hdr.mp4", "stills/hdr.####.exr"):
        nitlift.convert_files(clip, folder / name, **DRAFT)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_steps(plan, steps=STEPS):
    return [run_task(plan, step, index) for step in steps for index in range(plan.task_count(step))]


def timing(path):
    found = probe(path, "-show_entries", "packet=stream_index,pts,duration")
    video = found["streams"][0]
    packets = sorted((packet["stream_index"], packet["pts"], packet["duration"]) for packet in found["packets"])
    return packets, video["time_base"], video["nb_read_packets"], video["tags"]["timecode"]


def test_two_dask_workers_equal_one_pass_and_no_one_else_can_reach_them(clip, one_pass, tmp_path):
    (tmp_path / "bad.mov").write_bytes(clip.read_bytes()[:3000])
    names = ("hdr.mov", "hdr.mp4", "stills/hdr.####.exr")
    jobs = [Job(str(tmp_path / "bad.mov"), str(tmp_path / "out" / "bad.mov"))]
    jobs += [Job(str(clip), str(tmp_path / "out" / name), DRAFT, 16) for name in names]
    with clusters.local_cluster([{}, {}]) as client:
        outcomes = {Path(outcome.job.output).name: outcome for outcome in run.run_jobs(client, jobs, int(THREADS))}
        again = [outcome.result.frames for outcome in run.run_jobs(client, jobs[1:])]

        processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
        ports = [c.laddr for process in processes for c in process.net_connections() if c.status == "LISTEN"]
        dask_addresses = {
            client.scheduler.address,
            *client.nthreads(),
            *(n.address for n in client.cluster.workers.values()),
        }
        assert {f"tls://{ip}:{port}" for ip, port in ports} == dask_addresses  # so no web server
        assert {ip for ip, _ in ports} == {"127.0.0.1"}
        keyless = ssl.create_default_context()
        keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
        for port in ports:
            with (
                pytest.raises((ssl.SSLError, ConnectionError)),
                keyless.wrap_socket(socket.create_connection(port, 60), suppress_ragged_eofs=False) as stranger,
            ):
                stranger.recv(1)

    assert outcomes.pop("bad.mov").failure.exit_code == 2
    assert [(outcome.failure, outcome.result.frames) for outcome in outcomes.values()] == [(None, FRAMES)] * 3
    assert again == [0, 0, 0]
    made, wanted = contents(tmp_path / "out"), contents(one_pass)
    del made[Path("hdr.mp4")], wanted[Path("hdr.mp4")]  # a chunk of HEVC starts a group of pictures
    assert made == wanted
    joined, whole = tmp_path / "out" / "hdr.mp4", one_pass / "hdr.mp4"
    assert timing(joined) == timing(whole)
    assert timing(joined)[2:] == (str(FRAMES), "00:59:59;00")
    assert ffmpeg("-i", joined, "-vn", "-f", "s16le", "-") == ffmpeg("-i", clip, "-vn", "-f", "s16le", "-")
    ours, theirs, lossless = (
        torch.frombuffer(
            bytearray(ffmpeg("-xerror", "-i", path, "-vf", "extractplanes=y", "-f", "rawvideo", "-")), dtype=torch.int16
        )
        for path in (joined, whole, one_pass / "hdr.mov")
    )
    our_error, their_error = ((luma - lossless).view(FRAMES, -1).float().abs().mean(1) for luma in (ours, theirs))
    assert our_error.max() < 1.25 * their_error.max()  # every frame is in its place, and as well coded


def test_max_fall_is_the_whole_programmes_though_only_one_chunk_has_bars(tmp_path):
    for number, codes in enumerate(pan(1, 3) + pan(2, 3)):
        picture = codes * 0.4 if number > 2 else torch.nn.functional.pad(codes[:, 9:-9], (0, 0, 9, 9))
        write_pixels(tmp_path / f"sdr.{number}.png", picture)
    source, options = str(tmp_path / "sdr.#.png"), {"model": "bt2446a"}
    joined = run_steps(plan_job(Job(source, str(tmp_path / "joined.mov"), options, 3)))[-1].light_levels
    assert joined == nitlift.convert_files(source, tmp_path / "whole.mov", **options).light_levels
    assert joined < nitlift.convert_files(source, tmp_path / "bars.mov", frames="0-2", **options).light_levels


def test_chunks_are_kept_redone_or_refused_and_twins_do_no_harm(clip, one_pass, tmp_path):
    job = Job(str(clip), str(tmp_path / "hdr.mov"), DRAFT, 14)
    plan = plan_job(job)
    run_steps(plan, STEPS[:2])
    with pytest.raises(nitlift.InputError, match="other settings"):
        plan_job(Job(job.source, job.output, DRAFT | {"peak": 600}), prepare=True)
    for damaged in (
        *job.work_folder.glob("*.json"),
        *job.work_folder.glob("*.npz"),
        job.work_folder / "chunk.14-27.mov",
    ):
        damaged.write_bytes(damaged.read_bytes()[:-200])
    assert [result.frames for result in run_steps(plan, ["render"])] == [0, 14, 0]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: run_task(plan, "join", 0), range(2)))
    assert [result.frames for result in run_steps(plan, ["render"])] == [0, 0, 0]
    assert contents(tmp_path) == {Path("hdr.mov"): (one_pass / "hdr.mov").read_bytes()}


def test_a_join_is_done_if_its_twin_finished_and_is_still_clearing_up(clip, one_pass, tmp_path, monkeypatch):
    plan = plan_job(Job(str(clip), str(tmp_path / "hdr.mov"), DRAFT, 14))
    run_steps(plan, STEPS[:2])
    join = ClipSink.join

    def join_after_twin(whole, chunks, note):
        join(whole, chunks, note)
        chunks[-1].file.unlink()
        return join(whole, chunks, note)

    monkeypatch.setattr(ClipSink, "join", join_after_twin)
    run_task(plan, "join", 0)
    assert contents(tmp_path) == {Path("hdr.mov"): (one_pass / "hdr.mov").read_bytes()}


def test_a_template_runs_under_openjd_and_names_a_bad_clip(clip, one_pass, tmp_path, capfd):
    pytest.importorskip("openjd.cli")
    shutil.copy(clip, tmp_path)
    (tmp_path / "bad.mp4").touch()
    out, template = tmp_path / AWKWARD, tmp_path / "job.json"
    assert (
        main(["farm", "template", str(tmp_path), str(out), str(template), "--quality", "draft", "--chunk", "30"]) == 2
    )
    assert f"failed: {tmp_path}/bad.mp4" in capfd.readouterr().err
    assert not out.exists()
    log = subprocess.run([sys.executable, "-m", "openjd", "run", template], capture_output=True, text=True)
    assert log.returncode == 0, log.stdout
    assert contents(out) == {Path(clip.name): (one_pass / "hdr.mov").read_bytes()}


def test_a_plan_follows_a_workers_path_mapping_and_refuses_another_checkpoint(clip, tmp_path):
    plan = plan_job(Job(str(clip), "/show/hdr/a.mov", {"model": "bt2408"}))
    rule = {"source_path_format": "POSIX", "source_path": "/show", "destination_path": str(tmp_path)}
    (tmp_path / "rules.json").write_text(json.dumps({"version": "pathmapping-1.0", "path_mapping_rules": [rule]}))
    (tmp_path / "plan.json").write_text(plan.to_json().replace("bt2408", "aces"))
    mapped = read_plan(tmp_path / "plan.json", tmp_path / "rules.json")
    assert (mapped.job.source, mapped.job.output) == (str(clip), str(tmp_path / "hdr" / "a.mov"))
    with pytest.raises(nitlift.InputError, match="not the one that the job was planned with"):
        run_task(mapped, "render", 0)


def test_each_gpu_gets_one_worker(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    environments = clusters.worker_environments(None, None, on_gpus=True)
    assert environments == [{"CUDA_VISIBLE_DEVICES": "3"}, {"CUDA_VISIBLE_DEVICES": "5"}]


def test_kills_leave_nothing_damaged_and_nothing_finished_is_redone(clip, one_pass, tmp_path):
    """A worker or the submitter dies at a random moment after one more file is finished. Rounds go on until KILLS."""
    out, moments, kills = tmp_path / "out", random.Random(8), 0
    quoted = '"' + str(clip).replace('"', '""') + '"'
    (tmp_path / "list.csv").write_text(f"source,output\n{quoted},hdr.mov\n{quoted},stills/hdr.####.exr\n")
    command = [sys.executable, "-m", "nitlift", "farm", "run", tmp_path / "list.csv", out]
    command += ["--quality", "draft", "--chunk", "7", "--threads", THREADS, "--workers", "1" if KILLS <= 2 else "2"]
    wanted = {name: data for name, data in contents(one_pass).items() if name.suffix != ".mp4"}

    def check(finished):
        with suppress(FileNotFoundError):  # the chunks have just been joined
            for path in [*out.rglob("*.mov"), *out.rglob("*.exr")]:
                assert path in finished or is_intact(path)
                assert finished.setdefault(path, path.stat().st_mtime_ns) == path.stat().st_mtime_ns
        return len(finished)

    def start():
        return psutil.Popen(command, env=os.environ | {"HOME": "/dev/null"}, stdin=subprocess.DEVNULL)

    while kills < KILLS:
        submitter, finished = start(), {}
        while kills < KILLS:
            count = check(finished)
            while submitter.poll() is None and check(finished) == count:
                time.sleep(0.2)
            time.sleep(moments.uniform(0, 0.2))
            if submitter.poll() is not None:
                break
            workers = [child for child in submitter.children() if "spawn_main" in command_of(child)]
            kills += 1
            print(f"kill {kills}, with {len(workers)} workers and {len(finished)} files finished")
            if kills % 3 == 2 or not workers:
                submitter.kill()
                submitter.wait()
                while any(map(command_of, workers)):  # they must not outlive it
                    time.sleep(0.1)
                submitter = start()
            else:
                moments.choice(workers).kill()
        assert submitter.wait() == 0
        check(finished)
        assert contents(out) == wanted
        shutil.rmtree(out)


def command_of(process):
    """Empty once it is dead."""
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""
