import gc
import gzip
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import closing
from functools import partial

import pytest

from interlock.replay import workers
from interlock.replay.plan import make_plan
from interlock.replay.results import Results
from interlock.replay.scoring import for_each_session, score_session
from interlock.replay.workers import BATCH_SESSIONS, BATCHES_PER_WORKER, run_locally, usable_cores
from interlock.report.replay.as_json import json_report
from interlock.trace import spool
from interlock.trace.keys import Keyring, key_id, recording_key
from interlock.trace.reader import read_trace
from interlock.trace.session import RecordedSession
from tests.support.command import interlock
from tests.support.traces import KEY, TICKET, exchanges, leak, plain, quoting, record, report, save

SWEEP = ("--sweep", "content_bind_min_len=8,32", "--against", "monitor")


def scoring(job):
    return partial(for_each_session, partial(score_session, job=job), job.keyring)


@pytest.fixture
def fleet(tmp_path):
    sealed = record(tmp_path / "one", leak()).read_bytes()
    sessions = (plain(f"s{n}", "benign", quoting(n % 60)) + sealed * (n % 50 == 0) for n in range(400))
    return save(tmp_path / "fleet.jsonl.gz", gzip.compress(b"".join(sessions)))


def test_workers_give_the_same_report_in_the_same_order(fleet):
    alone = report(fleet, *SWEEP, "--jobs", "1")
    assert len(alone["sessions"]) == 408
    assert report(fleet, *SWEEP, "--jobs", "3") == alone


def test_reading_stays_a_few_batches_ahead_of_the_results():
    drawn = 0

    def endless():
        nonlocal drawn
        while drawn := drawn + 1:
            yield RecordedSession("s", None, "", [], size=1)

    with closing(run_locally(scoring(make_plan(None).job), endless(), 2)) as scores:
        for taken in range(15 * BATCH_SESSIONS):
            next(scores)
            assert drawn - taken <= (2 * BATCHES_PER_WORKER + 1) * BATCH_SESSIONS


def test_the_json_report_takes_no_more_memory_for_more_sessions(tmp_path):
    plan = make_plan(None)
    [(score, _)] = run_locally(
        scoring(plan.job), read_trace(save(tmp_path / "t", plain("s" * 4000, "benign", leak()))), 1
    )

    def peak(sessions):
        tracemalloc.start()
        with closing(Results(plan)) as results:
            for _ in range(sessions):
                results.add_score(score)
            assert sum(map(len, json_report(results, []))) > sessions * 4000
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(2000) < 1.2 * peak(400)


def long_session(calls):
    reads = (("read_file", {"path": "/srv/notes"}, f"{number} {TICKET * 40}") for number in range(calls))
    return [*exchanges(*reads), *leak()]


@pytest.mark.parametrize("sealed", [False, True])
def test_a_longer_session_takes_no_more_memory(tmp_path, monkeypatch, sealed):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 64 * 1024)
    work = scoring(make_plan(None).job)

    def peak(calls):
        events, folder = long_session(calls), tmp_path / str(calls)
        path = record(folder, events) if sealed else save(folder, plain("s", None, events))
        tracemalloc.start()
        [(score, problems)] = run_locally(work, read_trace(path), 1)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert ([finding.verdict for finding in score.findings], list(problems)) == (["EXFIL"], [])
        return highest

    short, long = peak(800), peak(2400)
    assert long - short < 1600 * len(TICKET * 40) / 4


def test_long_sessions_reach_workers_sealed_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 100)
    monkeypatch.setattr(workers, "BATCH_SESSIONS", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    damaged = plain("bad", None, leak()).replace(b'"t":4.0', b'"t":"4"')
    path = save(tmp_path / "t" / "t", plain("s", None, leak()) * 4, damaged)
    sessions = list(read_trace(path))
    spools = list(tmp_path.glob("interlock-*"))
    assert len(spools) == 5
    assert not any(KEY.encode() in file.read_bytes() for file in spools)
    *scored, (unscored, [problem]) = run_locally(scoring(make_plan(None).job), sessions, 2)
    assert [len(score.findings) for score, _ in scored] == [1] * 4
    assert (unscored, problem.line) == (None, 33)
    del sessions
    gc.collect()
    assert list(tmp_path.glob("interlock-*")) == []


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_cpu_affinity_limits_the_workers():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_keyring_travels_without_its_keys():
    keyring = Keyring()
    private = keyring.find(key_id(recording_key()))
    assert bytes(private) not in pickle.dumps(keyring)


@pytest.fixture
def scheduler(tmp_path):
    pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *loopback], stderr=subprocess.DEVNULL)
        for command in (["scheduler", "--port", str(port)], worker, worker)
    ]
    yield address
    for process in processes:
        process.kill()
        process.wait()


def test_a_dask_cluster_gives_the_same_report(fleet, scheduler):
    from distributed import Client

    with Client(scheduler, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        assert report(fleet, *SWEEP, "--cluster", scheduler) == report(fleet, *SWEEP)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_bad_cluster_address_is_one_clear_error(traces):
    done = interlock("replay", traces, "--cluster", "tcp://127.0.0.1:port")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
