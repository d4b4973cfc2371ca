"""SIGTERM loses no finished run, and does to the process what it would do without tracing."""

import os
import signal
import socket
import subprocess
import sys
import textwrap

import pytest

from tests.support.receivers import over_http
from tests.support.serving import post
from tests.support.tracing import ROOT, run_script

KILLED = -signal.SIGTERM
AGENT = """
import os, signal, sys, threading
from signal import SIG_DFL, SIGTERM, signal as set_handler
import otel_agent_eval as oae
from otel_agent_eval.instrumentation import export_queue

export_queue._DELAY_SECONDS = 3600  # so that nothing is sent merely because time has passed

def configure():
    oae.configure(endpoint=os.environ["ENDPOINT"])

def run(name):
    oae.instrument(name=name)(lambda: None)()

def stop():
    os.kill(os.getpid(), SIGTERM)

def on_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
"""


@pytest.fixture
def endpoint(monkeypatch):
    with over_http() as running:
        monkeypatch.setenv("ENDPOINT", running.url)
        yield running


def script(folder, source):
    return run_script(folder, AGENT + textwrap.dedent(source))


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("configure(); run('a'); run('b'); stop(); print('alive')", KILLED),
        ("on_a_thread(configure); run('a'); run('b'); stop(); threading.Event().wait()", KILLED),
        ("on_a_thread(configure); run('a'); run('b'); stop()", KILLED),
        (
            "set_handler(SIGTERM, lambda *_: os._exit(7)); configure(); run('a'); run('b'); stop()",
            7,
        ),
        (
            """
            on_a_thread(configure)
            assert signal.getsignal(SIGTERM) is set_handler(SIGTERM, lambda *_: None) is SIG_DFL
            run("a"); stop(); run("b"); os._exit(7)
            """,
            7,
        ),
        (
            """
            def handler(number, frame):
                run("b")
                set_handler(SIGTERM, previous)
                signal.raise_signal(SIGTERM)

            configure()
            previous = set_handler(SIGTERM, handler)
            assert (previous, signal.getsignal(SIGTERM)) == (SIG_DFL, handler)
            run("a"); stop(); print("alive")
            """,
            KILLED,
        ),
        ("set_handler(SIGTERM, signal.SIG_IGN); configure(); run('a'); stop(); run('b')", 0),
    ],
    ids=["default", "thread", "thread-exits", "handler", "goes-on", "raises-again", "ignored"],
)
def test_the_runs_arrive_and_the_exit_status_is_the_applications(source, code, endpoint, tmp_path):
    done = script(tmp_path, source)

    assert (done.returncode, done.stdout, done.stderr) == (code, "", "")
    assert endpoint.names == ["a", "b"]


def test_under_gevent_whose_event_loop_gets_the_signal(endpoint, tmp_path):
    patching = "from gevent import monkey; monkey.patch_all()"
    waiting = "os.system(f'(sleep 0.2; kill {os.getpid()}) &'); import time; time.sleep(60)"
    done = run_script(tmp_path, f"{patching}{AGENT}configure(); run('a'); {waiting}")

    assert (done.returncode, endpoint.names) == (KILLED, ["a"])


def test_during_an_outage_the_next_process_sends_them(endpoint, tmp_path):
    endpoint.go_down()
    done = script(tmp_path, "configure(); run('a'); oae.annotate('a' * 32, rating='good'); stop()")
    endpoint.come_back()
    script(tmp_path, "configure()")

    assert (done.returncode, endpoint.names) == (KILLED, ["a", "annotation"])


@pytest.mark.parametrize("setting_up", ["configure()", "on_a_thread(configure)"])
def test_a_child_that_is_terminated_ends_alone(setting_up, endpoint, tmp_path):
    done = script(
        tmp_path,
        f"""
        import multiprocessing

        def work():
            run("child")
            has_run.set()
            threading.Event().wait()

        {setting_up}
        context = multiprocessing.get_context("fork")
        has_run = context.Event()
        for target in (work, *[threading.Event().wait] * 5):  # the others have hardly begun
            child = context.Process(target=target)
            child.start()
            has_run.wait()
            child.terminate()
            child.join()
            print(child.exitcode)
        """,
    )

    assert (done.returncode, done.stdout, endpoint.names) == (0, f"{KILLED}\n" * 6, ["child"])


WEB_APP = """
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

configure()
app = Starlette(routes=[Route("/", lambda request: Response(run("request")), methods=["POST"])])

def wsgi(environ, start):
    run("request")
    start("200 OK", [])
    return []
"""


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("uvicorn app:app --fd {}", KILLED),
        ("gunicorn app:app --preload -k uvicorn_worker.UvicornWorker --bind fd://{}", 0),
        ("gunicorn app:wsgi --bind fd://{}", 0),
        ("gunicorn app:wsgi -k gevent --bind fd://{}", 0),
    ],
)
def test_under_a_web_server(command, code, endpoint, tmp_path):
    (tmp_path / "app.py").write_text(AGENT + WEB_APP)
    with (
        socket.create_server(("127.0.0.1", 0)) as listening,
        subprocess.Popen(
            [sys.executable, "-m", *command.format(listening.fileno()).split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT), "XDG_RUNTIME_DIR": str(tmp_path)},
            pass_fds=[listening.fileno()],
        ) as server,
    ):
        try:
            answers = [post(listening.getsockname()[1], b"", path="/").status for _ in range(3)]
        finally:
            server.terminate()

    assert (answers, server.returncode, endpoint.names) == ([200] * 3, code, ["request"] * 3)
