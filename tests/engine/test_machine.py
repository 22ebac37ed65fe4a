import multiprocessing

import pytest

from ketformer.engine import machine
from ketformer.engine.forks import refuse_forked_process

VERSION_1 = {
    "cgroup": "5:cpu,cpuacct:/slurm/job/step\n4:memory:/slurm/job/step\n0::/",
    "mountinfo": "1 0 0:1 / {}/my\\040memory rw - cgroup cgroup rw,memory\n"
    "2 0 0:2 /slurm {}/cpu rw shared:7 - cgroup cgroup rw,cpu,cpuacct",
    "my memory/slurm/job/step/memory.limit_in_bytes": "9223372036854771712",
    "my memory/slurm/job/memory.limit_in_bytes": "5000",
    "my memory/slurm/job/memory.usage_in_bytes": "3000",
    "my memory/slurm/job/memory.stat": "inactive_file 1\ntotal_inactive_file 400\ntotal_active_file 100",
    "cpu/job/step/cpu.cfs_quota_us": "-1",
    "cpu/job/step/cpu.cfs_period_us": "100000",
    "cpu/job/cpu.cfs_quota_us": "250000",
    "cpu/job/cpu.cfs_period_us": "100000",
}
VERSION_2 = {
    "cgroup": "0::/job/step",
    "mountinfo": "1 0 0:1 / {}/all rw - cgroup2 cgroup2 rw",
    "all/job/step/memory.max": "max",
    "all/job/step/cpu.max": "max 100000",
    "all/job/memory.max": "5000",
    "all/job/memory.current": "3000",
    "all/job/memory.stat": "anon 2500\ninactive_file 400\nactive_file 100",
    "all/job/cpu.max": "250000 100000",
    "all/memory.max": "9000",
}


@pytest.mark.parametrize(("files", "limits"), [(VERSION_1, (2500, 3)), (VERSION_2, (2500, 3)), ({}, (10**6, 64))])
def test_the_tightest_enclosing_group_sets_the_limits(tmp_path, monkeypatch, files, limits):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.replace("{}", str(tmp_path)) + "\n")
    memory = machine.psutil.virtual_memory()._replace(available=10**6)
    monkeypatch.setattr(machine, "_PROCESS", tmp_path)
    monkeypatch.setattr(machine.joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: memory)
    assert (machine.free_host_bytes(), machine.n_cores.__wrapped__()) == limits


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_is_told_to_use_spawn():
    refuse_forked_process()
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(refuse_forked_process).get(30)
