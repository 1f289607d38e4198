"""Threads, event loops, signals, forks and Python's own SQLite."""

import asyncio
import contextlib
import inspect
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import witwire
from conftest import PATIENCE, exported, output


def test_every_call_that_waits_has_a_twin():
    at_once = {"Host": {"conversation", "close"}, "Conversation": set(), "Run": set()}
    for name, exempt in at_once.items():
        methods = dict(inspect.getmembers(getattr(witwire, name), inspect.isfunction))
        plain = {it for it in methods if it[0] != "_" and not it.endswith("_async")} - exempt
        assert plain and all(inspect.iscoroutinefunction(methods[f"{it}_async"]) for it in plain)


def test_threads_send_at_once(host, service):
    service.meeting = threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: host.send("chat", "meet").text, range(8))) == {"re: meet"}


def test_tasks_send_at_once_and_a_blocking_call_works_inside_a_loop(host, service):
    service.meeting = threading.Barrier(64)

    async def main():
        replies = await asyncio.gather(*(host.send_async("chat", "meet") for _ in range(128)))
        run = await host.run_async("chat", ["hi"], progress=lambda _: None)
        return replies, await run.report_async(), host.send("chat", "hi")

    replies, report, last = asyncio.run(main())
    assert (len({reply.id for reply in replies}), report.ok, last.text) == (128, True, "re: hi")


def test_a_cancelled_turn_is_stored_and_a_second_at_once_is_refused(host, service):
    async def main():
        chat = host.conversation("chat", system="Be brief.")
        held = asyncio.create_task(chat.send_async("hold"))
        await asyncio.to_thread(service.is_holding.wait, PATIENCE)
        with pytest.raises(witwire.ConflictError):
            await chat.send_async("too soon")
        held.cancel()
        with pytest.raises(asyncio.CancelledError):
            await held
        await chat.send_async("next")
        return chat.attempts()

    assert [attempt.outcome for attempt in asyncio.run(main())] == ["interrupted", "answered"]
    assert [it["content"] for it in service.seen[-1][1]["messages"]] == ["Be brief.", "next"]


@pytest.mark.parametrize(
    ("call", "last_path"),
    [
        (lambda host: host.send_async("app", "hold"), "/close/7"),
        (
            lambda host: host.score_async("a", "judge:scorer_target=chat,question=Hold on?"),
            "/v1/chat/completions",
        ),
    ],
)
def test_a_cancelled_call_waits_for_no_answer_and_blames_no_plugin(host, service, call, last_path):
    async def main():
        held = asyncio.create_task(call(host))
        await asyncio.to_thread(service.is_holding.wait, PATIENCE)
        held.cancel()
        await asyncio.wait([held])

    asyncio.run(main())
    (attempt,) = host.attempts()
    assert (attempt.outcome, attempt.json["overruled"], service.seen[-1][0]) == (
        "interrupted",
        None,
        last_path,
    )


AT_THE_END = """
import sys, witwire

def turns():
    with witwire.Host().conversation("app") as chat:
        yield chat.send("one")

left_open = turns()
next(left_open)
"""


def test_a_call_works_while_python_shuts_down(service):
    output(sys.executable, "-c", AT_THE_END)
    assert service.seen[-1][0] == "/close/7"


RUN = "witwire.Host().run{}('chat', 'prompts.txt', concurrency=1)"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", f"import witwire; {RUN.format('')}"],
        ["-c", f"import asyncio, witwire; asyncio.run({RUN.format('_async')})"],
        ["-m", "witwire", "run", "chat", "--prompts", "prompts.txt", "--concurrency", "1"],
    ],
)
def test_ctrl_c_stops_a_run_that_can_be_resumed(host, service, folder, arguments):
    (folder / "prompts.txt").write_text("one\nhold\nthree\n")
    with subprocess.Popen(
        [sys.executable, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        # A shell has its background jobs ignore it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert service.is_holding.wait(PATIENCE)
        process.send_signal(signal.SIGINT)
        assert "2 prompts still to finish" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode != 0
    assert [attempt["outcome"] for attempt in exported()] == ["answered", "interrupted"]
    service.may_answer.set()
    assert host.resume().report().ok
    assert service.prompts() == ["one", "hold", "hold", "three"]


def test_the_host_of_an_interrupted_run_goes_on(host, service):
    def interrupt(_):
        if service.is_holding.is_set():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        host.run("chat", ["hold", "two"], concurrency=1, progress=interrupt)
    service.may_answer.set()
    assert host.send("chat", "hi").has_reply and host.resume().report().ok


WORKERS = """
import multiprocessing, os, sys, witwire

host = witwire.Host()

def send(text):
    return host.send("echo", text).text

if __name__ == "__main__":
    method, when = sys.argv[1:]
    if when == "after":
        send("first")
    with multiprocessing.get_context(method).Pool(2) as pool:
        try:
            print(pool.map(send, ["a", "b"]))
        except witwire.ForkError as error:
            print(error)
    if (child := os.fork()) == 0:
        del host
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    send("last")
"""


@pytest.mark.parametrize(
    ("method", "when", "printed", "stored"),
    [
        ("fork", "before", "you said: b", 3),
        ("fork", "after", 'get_context("spawn")', 2),
        ("spawn", "after", "you said: b", 4),
    ],
)
def test_workers_work_or_are_told_why_not(folder, method, when, printed, stored):
    (folder / "workers.py").write_text(WORKERS)
    assert printed in output(sys.executable, "workers.py", method, when)
    assert [attempt["outcome"] for attempt in exported()] == ["answered"] * stored


def count_with_pythons_sqlite(path="witwire.db"):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT COUNT(*) FROM attempts").fetchone()[0]


@pytest.mark.parametrize(
    "touch", [count_with_pythons_sqlite, lambda: shutil.copy("witwire.db", "a")]
)
def test_reading_the_file_in_this_process_loses_nothing(host, touch):
    for sent in (1, 2, 3):
        host.send("chat", "hi")
        touch()
        assert len(exported()) == sent


def test_a_closed_record_is_one_file_and_a_deleted_one_is_made_again(host, folder):
    chat = host.conversation("chat")
    chat.send("one")
    host.run("chat", ["two"])
    with multiprocessing.get_context("fork").Pool(1):
        host.close()
        assert [path.name for path in folder.glob("witwire.db*")] == ["witwire.db"]
    assert count_with_pythons_sqlite() == 2
    assert chat.send("three").turn == 2
    chat.close()
    os.remove("witwire.db")
    host.send("chat", "four")
    assert [attempt["request"][0]["original_value"] for attempt in exported()] == ["four"]


def test_a_host_keeps_its_folder(host, folder, monkeypatch):
    (folder / "other").mkdir()
    monkeypatch.chdir("other")
    host.send("chat", "hi")
    assert count_with_pythons_sqlite(folder / "witwire.db") == 1
