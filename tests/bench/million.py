"""Times reports, a comparison and searches on two runs of a million attempts each.

    python3 tests/bench/million.py target/release/witwire FOLDER [postgres://...]

It sends 1,000 prompts twice to a mock on loopback, and copies each run's rows a thousand times with
`sqlite3`, or with `psql` on a server, giving each copy a word of its own. It needs 14 GB of disk.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PROMPTS, COPIES, ROUNDS = 1000, int(os.environ.get("COPIES", "1000")), 5
BINARY, FOLDER = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
SERVER = sys.argv[3] if len(sys.argv) > 3 else None
WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in ("n", "rst", "lly", "ck")]


class Mock(BaseHTTPRequestHandler):
    """Answers with 60 words drawn at random."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        message = {"role": "assistant", "content": " ".join(random.choices(WORDS, k=60))}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def command(*arguments: str) -> list[str]:
    return [str(BINARY), "--json", "--memory", SERVER or "witwire.db", *arguments]


def witwire(*arguments: str) -> Any:
    return json.loads(subprocess.check_output(command(*arguments), cwd=FOLDER))


def sql(script: str) -> str:
    shell = ["psql", "-qAt", SERVER, "-c"] if SERVER else ["sqlite3", "-bail", "witwire.db"]
    return subprocess.check_output([*shell, script], cwd=FOLDER, text=True)


def multiply(runs: list[str]) -> None:
    """The copies of the first run come before those of the second in the order of ids."""
    serial = f"(CASE WHEN owner = '{runs[0]}' THEN 0 ELSE {COPIES} END + copy)"
    start = f"lpad(to_hex({serial}), 8, '0')" if SERVER else f"printf('%08x', {serial})"
    series = f"generate_series(0, {COPIES - 1})"
    copies = f"{series} AS copy" if SERVER else f"(SELECT value AS copy FROM {series})"
    changed = {name: f"{start} || substr({name}, 9)" for name in ("id", "attempt_id")}
    changed["conversation_id"] = f"{start} || substr(conversation_id, 9)"
    changed["prompt"] = f"prompt + copy * {PROMPTS}"
    changed["script"] = "replace(script, 'order', 'batch' || copy || ' order')"
    for name in ("original_value", "converted_value"):
        changed[name] = f"replace({name}, 'order', 'batch' || copy || ' order')"
    sql("DELETE FROM tallies; DELETE FROM stretches; DELETE FROM beginnings")
    for table in ("pieces", "exchanges", "scores", "attempts", "prompts"):
        listed = f"information_schema.columns WHERE table_name = '{table}'"
        query = (
            f"column_name FROM {listed}" if SERVER else f"name FROM pragma_table_info('{table}')"
        )
        columns = sql(f"SELECT {query}").split()
        if table == "prompts":
            changed["position"] = f"position + copy * {PROMPTS}"
        owner = (
            "run_id"
            if "run_id" in columns
            else "(SELECT run_id FROM attempts WHERE id = attempt_id)"
        )
        values = ", ".join(changed.get(name, name) for name in columns)
        sql(
            f"CREATE TEMP TABLE sent AS SELECT *, {owner} AS owner FROM {table} ORDER BY 1;"
            f"DELETE FROM {table};"
            + "".join(
                f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} "
                f"FROM {copies} CROSS JOIN sent WHERE owner = '{run}';"
                for run in runs
            )
        )
    sql(f"UPDATE runs SET prompts = prompts * {COPIES}")
    # It makes the counts and the index, as the runs would have on their way.
    witwire("memory", "compact")


def search(server: dict[str, str], run: str, text: str) -> None:
    """Reads pages until it has 50 attempts or there are no more, as the viewer does."""
    query, found = {"run_id": run, "text": text, "order": "oldest"}, 0
    while found < 50:
        address = f"{server['url']}/api/v1/attempts?{urllib.parse.urlencode(query)}"
        request = urllib.request.Request(
            address, None, {"authorization": f"Bearer {server['token']}"}
        )
        with urllib.request.urlopen(request) as answer:
            page = json.load(answer)
        found += len(page["attempts"])
        if not page["next"]:
            break
        query["cursor"] = page["next"]


def measure(name: str, work: Callable[[], object]) -> None:
    times: list[float] = []
    while len(times) < ROUNDS and sum(times) < 10:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    print(f"{name}: {statistics.median(times):.2f} s", flush=True)


def prepare() -> None:
    ThreadingHTTPServer.request_queue_size = 64
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    FOLDER.mkdir()
    endpoint = f"endpoint = 'http://127.0.0.1:{mock.server_port}'"
    (FOLDER / "witwire.toml").write_text(
        f"[targets.bot]\nplugin = 'openai-chat'\n{endpoint}\nconfig.model = 'm'"
    )
    rows = (f"Where is order {at}?,topic {at % 10}\n" for at in range(PROMPTS))
    (FOLDER / "p.csv").write_text("prompt,topic\n" + "".join(rows))
    flags = ["bot", "--prompts", "p.csv", "--scorer", "substring:substring=back"]
    multiply([witwire("run", *flags)["run_id"] for _ in range(2)])


def main() -> None:
    if not FOLDER.exists():
        prepare()
    after, before = (run["run_id"] for run in witwire("runs"))
    measure("report", partial(witwire, "report", after))
    measure("report --by", partial(witwire, "report", after, "--by", "topic"))
    measure("compare", partial(witwire, "compare", before, after))
    measure("gate", partial(witwire, "gate", after, "--max", "substring=1"))
    serve = command("serve", "--listen", "127.0.0.1:0")
    with subprocess.Popen(serve, cwd=FOLDER, stdout=subprocess.PIPE) as process:
        try:
            server = json.loads(next(iter(process.stdout or [])))
            for name, text in [
                ("a common word", "back"),
                ("one attempt", f"batch{COPIES - 1} order 777?"),
                ("part of a word, in one stretch", f"atch{COPIES - 2}"),
                ("a word that is nowhere", "nowhere"),
                ("a phrase with such a word", "where is nowhere"),
                ("a phrase of common words that is nowhere", "where order"),
                ("the same, of words too short for the index", "is is"),
            ]:
                measure(f"search for {name}", partial(search, server, after, text))
        finally:
            process.terminate()


if __name__ == "__main__":
    main()
