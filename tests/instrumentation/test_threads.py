"""Work that a step hands to a plain thread stays in its run, and joins no other."""

import asyncio
import queue
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import tool

import otel_agent_eval as oae
from tests.support.graph_shapes import AS_STATE, line
from tests.support.scripted_model import ScriptedModel
from tests.support.tracing import Sent, named, outline, probe

pytestmark = pytest.mark.quick


@oae.instrument(span_type="retrieval")
def search(query):
    return [f"About {query}."]


@tool
def timetable(port: str) -> str:
    """Gives the departures."""
    return "07:40"


def in_executor(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def in_thread(work):
    done = Future()
    threading.Thread(target=lambda: done.set_result(work())).start()
    return done.result(60)


def in_loop(work):
    async def main():
        return await asyncio.get_running_loop().run_in_executor(None, work)

    return asyncio.run(main())


def in_thread_pool(work):
    with ThreadPool(1) as pool:
        return pool.map(func=lambda _: work(), iterable=[0])[0]


def through_own_queue(work):
    jobs = queue.Queue()
    jobs.put(work)
    return in_thread(lambda: jobs.get()())


def in_own_loops(work):
    def crawl():
        todo, options = [work], {"tries": 1}
        while todo:
            each = todo.pop()
            while options.get("tries") and options.pop("tries"):
                return each()
        return None

    return in_executor(crawl)


def from_own_worker(work):
    jobs = queue.Queue()
    jobs.put(work)

    def serve():
        while True:
            return jobs.get()()

    return in_thread(serve)


CONNECTIONS = queue.Queue()
CONNECTIONS.put("open")


def with_a_borrowed_connection(work):
    def task():
        connection = CONNECTIONS.get()
        try:
            return work()
        finally:
            CONNECTIONS.put(connection)

    return in_executor(task)


def nested(work):
    return in_executor(lambda: in_thread(work))


@pytest.mark.parametrize("is_configured", [True, False])
@pytest.mark.parametrize(
    "hand_over",
    [
        *(in_executor, in_thread, in_loop, in_thread_pool, through_own_queue, nested),
        *(in_own_loops, from_own_worker, with_a_borrowed_connection),
    ],
)
def test_the_work_is_in_the_run(hand_over, is_configured):
    def work():
        assert var_child_runnable_config.get() is None  # the agent runs as it does untraced
        search("ferries")
        timetable.invoke({"port": "Oban"})
        return oae.current_trace()

    def research(state):
        seen.append(hand_over(work))
        return {"answer": "At 07:40."}

    seen, sent = [], Sent() if is_configured else None
    with oae.record() as recording:
        line(research).invoke(AS_STATE)

    for trace in (recording.trace, *seen, *([sent.trace] if sent else [])):
        assert outline(trace) == "graph(research(search timetable))"
        assert list(named(trace, "search").retrieved_context) == ["About ferries."]


def test_a_thread_that_one_node_starts_may_work_during_the_next():
    go = threading.Event()
    thread = threading.Thread(target=lambda: go.wait(60) and search("ferries"))

    def begin(state):
        thread.start()
        return state

    def collect(state):
        go.set()
        thread.join()
        return state

    with oae.record() as recording:
        line(begin, collect).invoke(AS_STATE)

    assert outline(recording.trace) == "graph(begin(search) collect)"


def test_a_sub_agents_reply_from_a_pool_is_known_for_a_models_words():
    model = ScriptedModel(reply=lambda messages: "It leaves at noon.")

    @tool
    def expert(question: str) -> str:
        """Asks a sub-agent."""
        return in_executor(lambda: model.invoke(question).text)

    call = {"type": "tool_call", "name": "expert", "args": {"question": "When?"}, "id": "pooled"}
    with oae.record() as recording:
        model.invoke([expert.invoke(call)])

    (later,) = recording.traces[1].spans
    assert list(later.attributes["otel_agent_eval.sub_agent_replies"]) == ["pooled"]


@pytest.mark.parametrize("make", [ThreadPoolExecutor, ThreadPool])
def test_a_shared_pool_gives_each_task_to_its_own_run(make):
    pools, all_open = [], threading.Barrier(3, timeout=60)

    def ask(query):
        pool = pools[0]
        return pool.apply(search, [query]) if make is ThreadPool else pool.submit(search, query)

    @oae.instrument
    def run(question):
        if question == "first":  # the worker is born in this run, which stays open
            pools.append(make(1))
            ask(question)
        all_open.wait()
        list(pools[0].map(search, [question]))
        all_open.wait()

    sent = Sent()
    with ThreadPoolExecutor(2) as requests:
        runs = requests.map(run, ["first", "second"])
        all_open.wait()
        list(pools[0].map(search, ["nobody"]))
        all_open.wait()
        list(runs)
    pools[0].__exit__(None, None, None)

    searches = {t.input: [s.input for s in t.spans if s.name == "search"] for t in sent.traces}
    assert searches == {"first": ["first"] * 2, "second": ["second"], "nobody": ["nobody"]}


@pytest.mark.parametrize(("kind", "is_open"), [(queue.Queue, True), (queue.SimpleQueue, False)])
def test_a_worker_that_a_run_started_does_not_give_it_other_work(kind, is_open):
    jobs, worker = kind(), threading.Thread(target=lambda: search(jobs.get()))
    started = threading.Event()

    @oae.instrument
    def first(question):
        worker.start()
        started.set()
        if is_open:
            worker.join()

    sent = Sent()
    with ThreadPoolExecutor(1) as requests:
        run = requests.submit(first, "mine")
        started.wait(60) if is_open else run.result()
        jobs.put("another's")
        worker.join()

    assert {t.input: outline(t) for t in sent.traces} == {"mine": "first", "another's": "search"}


def serve(jobs):
    while (job := jobs.get(timeout=60)) is not None:
        search(job)


def serve_until_none(jobs):
    for job in iter(jobs.get, None):
        search(job)


def serve_a_deque(jobs):
    while True:
        if jobs:
            if (job := jobs.popleft()) is None:
                return
            search(job)


@pytest.mark.parametrize("is_task", [True, False])
@pytest.mark.parametrize(
    ("kind", "worker"),
    [
        (queue.Queue, serve),
        (queue.SimpleQueue, serve),
        (queue.SimpleQueue, serve_until_none),
        (deque, serve_a_deque),
    ],
)
def test_a_workers_loop_gives_an_open_run_no_job_of_another(kind, worker, is_task):
    jobs = kind()
    for job in ("another's", None):
        (jobs.append if kind is deque else jobs.put)(job)

    @oae.instrument
    def first(question):
        (in_executor if is_task else in_thread)(lambda: worker(jobs))

    sent = Sent()
    first("mine")

    assert {t.input: outline(t) for t in sent.traces} == {"mine": "first", "another's": "search"}


def test_a_task_that_polls_after_its_run_has_ended_is_a_worker():
    has_ended, table = threading.Event(), ["another's"]

    def poll():
        while has_ended.wait(60) and table:
            search(table[0])
            table.clear()

    sent = Sent()
    with ThreadPoolExecutor(1) as pool:
        oae.instrument(name="first")(lambda question: pool.submit(poll) and None)("mine")
        has_ended.set()

    assert {t.input: outline(t) for t in sent.traces} == {"mine": "first", "another's": "search"}


def test_a_task_that_outlasts_its_run_stays_in_it_unless_it_is_a_worker():
    jobs, has_ended = queue.Queue(), threading.Event()

    @oae.instrument
    def first(question):
        pool.submit(lambda: has_ended.wait(60) and search("late"))
        pool.submit(lambda: search(jobs.get()))

    sent = Sent()
    with ThreadPoolExecutor(2) as pool:
        first("mine")
        has_ended.set()
        jobs.put("another's")

    outlines = {trace.input: outline(trace) for trace in sent.traces}
    assert outlines == {"mine": "first(search)", "another's": "search"}


def test_a_pool_outside_any_run_is_left_alone():
    sent = Sent()
    with probe("batch"), ThreadPoolExecutor(2) as pool:
        list(pool.map(search, "ab"))

    assert sorted(map(outline, sent.traces)) == ["batch", "search", "search"]
