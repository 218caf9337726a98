import json

import psutil

from fhe_common import machine


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_the_description_is_plain_data():
    description = machine.describe_machine()
    assert list(description) == ["processor", "cores", "memory_gb", "os", "python", "fhe_explorer"]
    assert all(description.values())
    assert json.loads(json.dumps(description)) == description


def test_a_limit_on_an_enclosing_cgroup_counts(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/memory.current": "100\n",
        "sys/fs/cgroup/job/memory.max": "1000\n",
        "sys/fs/cgroup/job/memory.current": "700\n",
        "sys/fs/cgroup/job/memory.stat": "anon 400\ninactive_file 300\n",
    }
    write(tmp_path, files)
    assert list(machine.cgroup_memory(tmp_path)) == [(1000, 400)]


def test_version_1_cgroups_as_seen_from_a_container(tmp_path):
    files = {
        "proc/self/cgroup": "5:cpu:/docker/a\n4:memory:/docker/a\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "2000\n",
        "sys/fs/cgroup/memory/memory.usage_in_bytes": "500\n",
    }
    write(tmp_path, files)
    assert list(machine.cgroup_memory(tmp_path)) == [(2000, 500)]


def test_available_memory_is_the_tightest_limit(monkeypatch):
    assert 0 < machine.available_memory() <= psutil.virtual_memory().total
    monkeypatch.setattr(machine, "cgroup_memory", lambda: [(1000, 400), (5000, 400)])
    assert machine.available_memory() == 600
