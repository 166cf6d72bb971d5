"""Two workers on loopback, and two devices in one process."""

import json
import os
import re
import subprocess
import sys
import time

import pytest
from helpers import free_port, people_files, run_module, write_files, yolo_files

import earkit
from earkit.core.errors import EarkitError
from earkit.training.cluster import Cluster

PEOPLE = "ear_identities,source=data,cropped=yes"
RUNS = {
    "detector": (yolo_files, ["--train_data=ear_boxes,source=data", "--image_size=128", "--batch_size=2"]),
    "embedder": (people_files, [f"--train_data={PEOPLE}", f"--validation_data={PEOPLE}", "--batch_size=4"]),
}


def prepare(task, folder):
    files, flags = RUNS[task]
    write_files(folder / "data", files())
    return [f"--flagfile=finetune_{task}.cfg", "--data_dir=tfds", "--run_dir=run", *flags]


def start_workers(flags, folder):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    workers = []
    for index in range(2):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        command = [sys.executable, "-m", "earkit.train", *flags, "--strategy=multi_worker"]
        with open(folder / f"{index}.log", "w") as log:
            workers.append(subprocess.Popen(command, cwd=folder, env=os.environ | {"TF_CONFIG": config}, stderr=log))
    return workers


def finish(workers, folder):
    """The exit statuses and the logs."""
    try:
        return [worker.wait(300) for worker in workers], [(folder / f"{index}.log").read_text() for index in range(2)]
    finally:
        for worker in workers:
            worker.kill()


@pytest.mark.parametrize("task", RUNS)
def test_two_workers_resume_after_a_kill_and_end_with_the_same_weights(task, tmp_path):
    flags = [*prepare(task, tmp_path), "--validate_every=4", "--precision=mixed_bfloat16"]
    workers = start_workers([*flags, "--steps=1000"], tmp_path)
    while workers[0].poll() is None and not (tmp_path / "run/checkpoints/checkpoint").exists():
        time.sleep(0.02)
    workers[1].kill()
    statuses, logs = finish(workers, tmp_path)
    assert statuses[0] == 1 and "start them all again" in logs[0], logs

    statuses, logs = finish(start_workers([*flags, "--steps=8"], tmp_path), tmp_path)
    assert statuses == [0, 0], logs
    assert all("at step 4." in log for log in logs)
    first, second = (re.findall(r"ends with the weights (\w+)", log) for log in logs)
    assert first == second != []
    trained, shipped = earkit.load(tmp_path / "run/export"), earkit.load()
    assert getattr(trained, f"{task}_fingerprint") != getattr(shipped, f"{task}_fingerprint")


def test_local_devices_in_float16(tmp_path):
    flags = [*prepare("detector", tmp_path), "--strategy=local_gpus", "--precision=mixed_float16", "--steps=2"]
    done = run_module("earkit.train", *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "run/export/1\n"), done.stderr


def test_workers_read_parts_that_share_no_example(build):
    dataset = build(people_files(), "ear_identities,cropped=yes,split=train[2:]")
    names = [
        [example["file_name"].numpy() for example in part.examples()] for part in map(dataset.part, range(3), [3] * 3)
    ]
    assert all(names) and sorted(name for part in names for name in part) == [
        example["file_name"].numpy() for example in dataset.examples()
    ]


def test_the_strategy_must_fit_tf_config(monkeypatch):
    with pytest.raises(EarkitError, match="expected TF_CONFIG like"):
        Cluster("multi_worker")
    config = {"cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    with pytest.raises(EarkitError, match="pass --strategy=multi_worker"):
        Cluster("one_device")
