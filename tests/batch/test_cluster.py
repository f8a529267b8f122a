"""A Dask cluster that fails at the worst moment: after a task is done, and before its result is fetched."""

import contextlib
import importlib
import itertools
import shutil
import sys
import time
from pathlib import Path

import cv2
import dask
import distributed
import numpy as np
import pytest

import cvfit

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster():
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = distributed.LocalCluster(processes=False, protocol="tcp", **options)
    yield cluster
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}):  # Its scheduler may be gone.
        cluster.close()


def halfway(scheduler, mishap):
    """Once, as a result is asked for. Six are more than are under way at a time, so by then one is stored."""
    gather, fetched = scheduler.handlers["gather"], []

    async def handler(keys, **options):
        if len(fetched) >= 6:
            scheduler.handlers["gather"] = gather
            await mishap()
        fetched.extend(keys)
        return await gather(keys, **options)

    scheduler.handlers["gather"] = handler


def copy_part(count):
    for k in range(count):
        shutil.copy("images/part.png", f"{k}.png")


def detect(cli, cluster):
    copy_part(12)
    return cli("detect", "*.png", "--out", "out", "--scheduler", cluster.scheduler_address)


def assert_the_rest_can_be_done(cli):
    said = cli("detect", "*.png", "--out", "out").err
    assert "12 ok, 0 without a line, 0 with an error (" in said
    assert "from an earlier run" in said


def test_no_worker_comes(cli, cluster, monkeypatch):
    monkeypatch.setattr("cvfit.batch.cluster.PATIENCE", 1)
    cluster.sync(cluster.workers[0].close)
    run = detect(cli, cluster)
    assert (run.status, "waiting up to" in run.err, "start one" in run.err) == (1, True, True)


def test_the_last_worker_leaves(cli, cluster, monkeypatch):
    monkeypatch.setattr("cvfit.batch.cluster.PATIENCE", 1)
    halfway(cluster.scheduler, cluster.workers[0].close)
    run = detect(cli, cluster)
    assert (run.status, "waiting up to" in run.err, "start one" in run.err) == (1, True, True)
    assert_the_rest_can_be_done(cli)


def test_the_scheduler_ends(cli, cluster):
    halfway(cluster.scheduler, cluster.scheduler.close)
    run = detect(cli, cluster)
    assert (run.status, "scheduler was lost" in run.err) == (1, True)
    assert_the_rest_can_be_done(cli)


def odd(reduce):
    return type("Odd", (), {"__reduce__": reduce, "__call__": lambda self, image: 1})()


def run_on(cluster, job, **options):
    Path("black.png").write_bytes(cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1].tobytes())
    with distributed.Client(cluster, set_as_default=False) as client:
        return list(cvfit.run_batch(["black.png", "images/part.png"], job, executor=client.get_executor(**options)))


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (lambda: odd(lambda _: 1 / 0), "division by zero"),
        (lambda: odd(lambda _: (int, ("x",))), "invalid literal"),
        (lambda: odd(lambda _: Path("absent").read_text()), "No such file"),
        (lambda: sys.exit("too dark"), "too dark"),
    ],
)
def test_a_result_that_does_not_come_back_is_that_files_error(here, cluster, mishap, cause):
    bad, good = run_on(cluster, lambda image: 1 if image.any() else mishap())
    assert (bad.status, cause in bad.reason, good.status) == ("error", True, "ok")


def test_a_job_that_does_not_arrive_names_the_cause(here, cluster):
    outcomes = run_on(cluster, odd(lambda _: (importlib.import_module, ("my_module",))))
    assert [("worker" in outcome.reason, "my_module" in outcome.reason) for outcome in outcomes] == [(True, True)] * 2
    with pytest.raises(ValueError, match="cannot be sent to a cluster: division by zero"):
        run_on(cluster, odd(lambda _: 1 / 0))


def test_leaving_early_leaves_the_client_whole_and_empty(here, cluster):
    copy_part(20)
    with distributed.Client(cluster, set_as_default=False) as client:
        for count in [*range(1, 9)] * 4:
            job = np.ndim if count % 2 else sys.exit
            with contextlib.closing(cvfit.run_batch("*.png", job, executor=client.get_executor(), jobs=4)) as outcomes:
                assert len([*itertools.islice(outcomes, count)]) == count
        assert client.submit(abs, -1).result() == 1
        deadline = time.monotonic() + 60
        while client.futures and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not client.futures


def test_the_options_of_the_users_executor_hold(here, cluster):
    cluster.scale(2)
    cluster.wait_for_workers(2)
    for name in cluster.workers:
        outcomes = run_on(cluster, lambda _: distributed.get_worker().name, workers=[cluster.workers[name].address])
        assert [outcome.result for outcome in outcomes] == [name] * 2
