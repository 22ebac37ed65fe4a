"""Real processes, killed for real."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, repeat
from types import SimpleNamespace

import psutil
import pytest
from small_studies import DIGITS, SMALL, untimed

import ketformer as kf
from ketformer.studies import cluster as on_dask
from ketformer.studies import open_results, run_study

STUDY = f"""
models = ["eqsam"]
seeds = 12
hardware_cost = false
raw_baselines = false
tasks = [{{ {", ".join(f"{name} = {value!r}" for name, value in DIGITS.items())} }}]
settings = {{ {", ".join(f"{name} = {json.dumps(value)}" for name, value in (SMALL | {"epochs": 100}).items())} }}
"""


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def stored(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("runs/*.json")}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    (folder / "study.toml").write_text(STUDY)
    return run_study(kf.Study.from_toml(folder / "study.toml"), folder, jobs=1)


def test_a_killed_study_leaves_no_worker_and_resumes_to_the_same_results(undisturbed, tmp_path, run):
    arguments = ["compare", "--study", str(undisturbed.folder / "study.toml"), "--out", str(tmp_path), "--jobs"]
    with subprocess.Popen([sys.executable, "-m", "ketformer", *arguments, "2"]) as parent:
        try:
            wait_until(
                lambda: any(record.curves for record in open_results(tmp_path).records) if stored(tmp_path) else False
            )
            workers = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    assert len(workers) == 2
    wait_until(lambda: all(map(has_ended, workers)), seconds=20)
    before = stored(tmp_path)
    assert 0 < len(before) < undisturbed.n_planned
    assert run(*arguments, 1)[0] == 0
    assert stored(tmp_path).items() >= before.items()
    assert untimed(open_results(tmp_path)) == untimed(undisturbed)


def test_a_local_worker_that_dies_costs_one_run(undisturbed, tmp_path):
    def workers():
        return [
            child
            for child in psutil.Process().children()
            if not has_ended(child) and "serve(answers)" in str(child.cmdline())
        ]

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_study, undisturbed.study, tmp_path, jobs=2)
        wait_until(lambda: len(workers()) == 2)
        workers()[0].kill()
        results = running.result()
    assert ["worker died" in failure.message for failure in results.failures] == [True]
    assert len(results.records) == results.n_planned - 1
    assert all(record in untimed(undisturbed) for record in untimed(results))
    assert workers() == []


def test_a_cluster_that_loses_a_worker_gives_the_same_results(undisturbed, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **local) as cluster:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host",
            "127.0.0.1",
        ]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        without_data = os.environ | {"KETFORMER_DATA": str(tmp_path / "nothing")}
        workers = [subprocess.Popen(command, env=without_data, cwd=tmp_path) for _ in range(2)]
        with ThreadPoolExecutor(1) as thread:
            try:
                wait_until(lambda: len(cluster.scheduler.workers) == 2)
                running = thread.submit(run_study, undisturbed.study, tmp_path, scheduler=cluster.scheduler_address)
                wait_until(lambda: stored(tmp_path) or running.done())
                workers[0].kill()
                n_at_the_loss, results = len(stored(tmp_path)), running.result(180)
                assert len(cluster.scheduler.workers) == 1
            finally:
                for worker in workers:
                    worker.kill()
                    worker.wait()
                cluster.close()
    assert 0 < n_at_the_loss < undisturbed.n_planned
    assert results.failures == []
    assert untimed(results) == untimed(undisturbed)


def test_a_cluster_with_no_worker_left_says_so_and_gives_up(monkeypatch, capsys):
    monkeypatch.setattr(on_dask, "_POLL_SECONDS", 0.001)
    monkeypatch.setattr(on_dask, "_PATIENCE_SECONDS", 0.01)
    workers = chain([{}, {"one": 1}], repeat({}))
    with pytest.raises(TimeoutError, match="same command resumes"):
        list(on_dask._finished([Future()], SimpleNamespace(nthreads=lambda: next(workers))))
    first, last = capsys.readouterr().err.splitlines()
    assert "first worker" in first
    assert "no worker left" in last


def test_a_lost_scheduler_is_one_line(undisturbed, tmp_path, run, monkeypatch, caplog):
    pytest.importorskip("distributed")
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1", "--port", "0"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "address"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            wait_until(lambda: (tmp_path / "address").exists() and "}" in (tmp_path / "address").read_text())
            finished, address = on_dask._finished, json.loads((tmp_path / "address").read_text())["address"]
            monkeypatch.setattr(on_dask, "_finished", lambda *arguments: scheduler.kill() or finished(*arguments))
            study = undisturbed.folder / "study.toml"
            status, _, err = run("compare", "--study", study, "--scheduler", address, "--out", tmp_path / "out")
        finally:
            scheduler.kill()
    assert status == 1
    assert err.splitlines()[-1].startswith("Error: The connection to the Dask scheduler was lost")
    assert "Traceback" not in err + caplog.text


def test_a_missing_dask_names_the_extra(undisturbed, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[cluster\]"'):
        run_study(undisturbed.study, tmp_path / "out", scheduler="tcp://127.0.0.1:0")
    assert not (tmp_path / "out").exists()
