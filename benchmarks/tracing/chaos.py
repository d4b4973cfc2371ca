"""Whether every finished run and thumb arrives once, while `serve` and the agent are stopped.

python benchmarks/tracing/chaos.py --minutes 10

`serve` is killed with SIGKILL and restarted, and the agent is sent SIGTERM and restarted, both at
random. The agent has no handler and never flushes. It prints the id of each run and thumb that it
has finished, and those are looked for in the store.
"""

import argparse
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import agent

import otel_agent_eval as oae

SERVER_UP, SERVER_DOWN, AGENT_UP = (5, 50), (1, 70), (1, 40)  # seconds, at least and at most
SPANS = agent.SPANS + 1


def run_agent(endpoint, runs_a_second):
    oae.configure(app="chaos", endpoint=endpoint)
    graph = agent.build()

    @oae.instrument
    def answer(state):
        graph.invoke(state)
        return oae.current_trace().trace_id

    os.write(1, b"ready\n")
    while runs_a_second:
        trace_id = answer(agent.conversation(1))
        os.write(1, f"run {trace_id}\n".encode())
        oae.annotate(trace_id, rating="good", author="u7")
        os.write(1, f"thumb {trace_id}\n".encode())
        time.sleep(random.expovariate(runs_a_second))


def agent_process(port, rate):
    command = [
        sys.executable,
        __file__,
        "--send-to",
        f"http://127.0.0.1:{port}",
        "--rate",
        str(rate),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def reserved(port=0):
    """Bound but not listening, so connections are refused and no other program gets the port."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", port))
    return holder


@contextmanager
def serving(database, port):
    options = ["--database", database, "--port", str(port), "--grpc-port", "0"]
    command = [sys.executable, "-m", "otel_agent_eval", "serve", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("OTLP/gRPC" in line for line in server.stdout), "serve did not start"
            yield
        finally:
            server.kill()


def pause(rng, bounds, until):
    seconds = max(min(rng.uniform(*bounds), until - time.monotonic()), 0)
    time.sleep(seconds)
    return seconds


def kill_servers(database, port, rng, until):
    outages = []
    while time.monotonic() < until:
        with serving(database, port):
            pause(rng, SERVER_UP, until)
        with reserved(port):
            outages.append(pause(rng, SERVER_DOWN, until))
    return outages


def stop_agents(port, rate, rng, until):
    finished, stops = {"run": [], "thumb": []}, []
    while time.monotonic() < until:
        with agent_process(port, rate) as process:
            assert process.stdout.readline() == "ready\n"
            pause(rng, AGENT_UP, until)
            process.terminate()
            started = time.monotonic()
            for kind, trace_id in map(str.split, process.stdout):
                finished[kind].append(trace_id)
        assert process.returncode == -signal.SIGTERM, process.returncode
        stops.append(time.monotonic() - started)
    return finished, stops


def measure(folder, minutes, rate, seed):
    os.environ["OTEL_AGENT_EVAL_SPOOL"] = str(folder / "spool")
    database, until = folder / "traces.duckdb", time.monotonic() + minutes * 60
    with reserved() as holder:
        port = holder.getsockname()[1]
    with ThreadPoolExecutor() as pool:
        servers = pool.submit(kill_servers, database, port, random.Random(f"{seed}s"), until)
        finished, stops = stop_agents(port, rate, random.Random(f"{seed}a"), until)
        outages = servers.result()
    with serving(database, port), agent_process(port, 0) as last:  # it only starts and exits
        last.communicate()

    print(f"serve: {len(outages)} kills, {sum(outages):.0f} s down, {max(outages):.0f} s at most")
    print(f"agent: {len(stops)} SIGTERMs, and it took {max(stops):.1f} s at most to stop")
    whole = f"SELECT trace_id FROM spans GROUP BY trace_id HAVING count(*) = {SPANS}"
    queries = {
        "run": f"SELECT trace_id FROM records WHERE status = 'ok' AND trace_id IN ({whole})",
        "thumb": "SELECT trace_id FROM annotations",
    }
    is_sound = True
    for kind, query in queries.items():
        stored = Counter(row["trace_id"] for row in oae.Store(database).sql(query))
        once = sum(stored[trace_id] == 1 for trace_id in finished[kind])
        print(f"{kind}s: {once} of {len(finished[kind])} arrived once")
        is_sound &= 0 < once == len(finished[kind])
    print(f"batches left in the spool: {len(list(folder.glob('spool/*/*.pb')))}")
    return is_sound


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rate", type=float, default=3, help="runs a second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--send-to", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.send_to:
        return run_agent(options.send_to, options.rate)
    with tempfile.TemporaryDirectory() as folder:
        return not measure(Path(folder), options.minutes, options.rate, options.seed)


if __name__ == "__main__":
    sys.exit(main())
