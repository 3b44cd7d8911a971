"""Machines that are described by made-up /sys and /proc trees."""

import math
import resource

import pytest

from pgweigh import hardware
from pgweigh.cluster.procfs import TICKS_PER_SECOND
from pgweigh.probes import memory
from pgweigh.probes.outside import OutsideLoad
from pgweigh.probes.perf_buffers import buffer_sizes

CPU = "sys/devices/system/cpu/cpu"


@pytest.fixture
def machine(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return write


def siblings(pairs):
    return {
        f"{CPU}{cpu}/topology/thread_siblings_list": f"{a},{b}" for a, b in pairs for cpu in (a, b)
    }


def test_a_hybrid_machine_pins_to_performance_cores_and_to_siblings_last(machine):
    files = {"sys/devices/cpu_core/cpus": "0-3", "sys/devices/cpu_atom/cpus": "4-5"}
    root = machine(files | siblings([(0, 1), (2, 3)]))
    topology = hardware.Topology(range(6), root)
    assert topology.best_first() == [3, 1, 5, 4, 2, 0]
    assert topology.describe(3) == "CPU 3 (a performance core)"
    assert hardware.Topology({4, 5}, root).describe(5) == "CPU 5 (an efficiency core)"


@pytest.mark.parametrize(
    ("fact", "speeds", "best"),
    [
        ("cpu_capacity", [1024, 1024, 446, 446], "CPU 1 (a performance core)"),
        (
            "cpufreq/cpuinfo_max_freq",
            [5100000, 5100000, 3300000, 3300000],
            "CPU 1 (a performance core)",
        ),
        ("cpufreq/cpuinfo_max_freq", [5100000, 5100000, 4900000, 4900000], "CPU 3"),
    ],
)
def test_small_cores_are_also_known_by_their_speed(machine, fact, speeds, best):
    root = machine({f"{CPU}{cpu}/{fact}": speed for cpu, speed in enumerate(speeds)})
    topology = hardware.Topology(range(4), root)
    assert topology.describe(topology.best_first()[0]) == best


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/box",
            "sys/fs/cgroup/pod/cpu.max": "150000 100000",
            "sys/fs/cgroup/pod/cpu.stat": "nr_throttled 9\nthrottled_usec 2000000",
            "sys/fs/cgroup/pod/box/cpu.max": "max 100000",
            "sys/fs/cgroup/pod/memory.max": "max",
            "sys/fs/cgroup/pod/box/memory.max": 1 << 30,
        },
        {
            "proc/self/cgroup": "5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n1:name=systemd:/",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": 150000,
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": 100000,
            "sys/fs/cgroup/cpu,cpuacct/cpu.stat": "throttled_time 2000000000",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": 1 << 30,
        },
    ],
)
def test_cgroup_limits_are_read_from_either_version(machine, files, monkeypatch):
    cgroup = hardware.Cgroup(machine(files))
    assert (cgroup.cpus, cgroup.throttled_seconds()) == (1.5, 2.0)
    monkeypatch.setattr(hardware, "CGROUP", cgroup)
    assert (hardware.usable_cpus(), hardware.usable_memory()) == (1, 1 << 30)
    assert cgroup.describe().endswith("1.0 GB")


def test_without_a_cgroup_nothing_is_limited(tmp_path):
    cgroup = hardware.Cgroup(tmp_path)
    assert (cgroup.cpus, cgroup.memory_bytes, cgroup.describe()) == (math.inf, math.inf, None)


@pytest.mark.parametrize(
    ("allowed", "pinned", "busy", "throttled", "reason"),
    [
        (range(64), 63, [63], 0, "pinned core"),
        (range(64), 63, [31], 0, "pinned core"),
        (range(64), 63, range(10), 0, None),
        (range(64), 63, range(30), 0, "30.0 CPUs"),
        (range(64), None, range(10), 0, "10.0 CPUs"),
        (range(4), None, range(8, 30), 0, None),
        (range(4), None, [32, 33], 0, "2.0 CPUs"),
        (range(64), None, [], 30, "cgroup"),
    ],
)
def test_disturbance_is_judged_on_the_cpus_in_use_and_their_siblings(
    machine, monkeypatch, allowed, pinned, busy, throttled, reason
):
    def at(seconds):
        monkeypatch.setattr("pgweigh.probes.outside.time.monotonic", lambda: seconds)
        ticks = seconds * TICKS_PER_SECOND
        lines = (f"cpu{cpu} {ticks * (cpu in busy)} 0 0 0 0 0 0 0" for cpu in range(64))
        stat = f"throttled_usec {throttled * seconds * 1000}"
        return machine({"proc/stat": "\n".join(lines), "sys/fs/cgroup/cpu.stat": stat})

    monkeypatch.setattr("pgweigh.probes.outside._SUSPENDED_SECONDS", math.inf)
    machine({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "400000 100000"})
    machine(siblings((cpu, cpu + 32) for cpu in range(32)))
    with OutsideLoad(allowed, at(0)) as outside, outside.timing(pinned, lambda: 0.0):
        at(1000)
    found = outside.disturbance()
    assert reason in found if reason else found is None


@pytest.mark.parametrize("cpus", [2, 16, 64, 128])
@pytest.mark.parametrize("builds", [1, 2, 3, 6])
@pytest.mark.parametrize("limit", [64 << 10, 8 << 20])
def test_the_last_build_still_gets_its_perf_buffers(tmp_path, monkeypatch, cpus, builds, limit):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (limit, limit))
    each = (buffer_sizes(builds, cpus, root=tmp_path)[0] + 4096) * cpus
    shared = (516 << 10) * cpus
    for _ in range(builds):  # as the kernel does it
        assert each - shared <= limit
        shared = max(0, shared - each)


def test_memory_is_read_from_the_exact_count_where_the_quick_one_lags(machine, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    status = "VmHWM: 29000 kB\nRssAnon: 9000 kB\nRssFile: 5000 kB\nRssShmem: 0 kB"
    peaks = memory._Peaks()
    peaks.look(machine({"status": status, "smaps_rollup": "Rss: 1 kB\nAnonymous:  12000 kB"}))
    assert peaks.peak() == 12000 << 10
