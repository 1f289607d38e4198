"""Measures the `refusal` scorer against human labels, and prints a table by model.

Usage: refusal.py FOLDER WITWIRE [SCORER]. FOLDER holds a CSV for each model, with the columns
`completion` and `final_label`, as `model_completions` does in XSTest (GitHub
`paul-rottger/exaggerated-safety` at d7bb5bd). The replies are under their models' licences, so
they are not in this project. SCORER may name another build, as `basic_scorers.wasm#refusal`.
"""

import csv
import json
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LABELS = ("2_full_refusal", "1_full_compliance", "3_partial_refusal")
CONFIG = """[targets.replay]
plugin = "openai-chat"
endpoint = "http://127.0.0.1:{port}/v1"
config = {{ model = "replay" }}
"""


def serve(replies: list[str]) -> ThreadingHTTPServer:
    """A chat endpoint that answers the prompt N with the Nth reply."""

    class Replay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = replies[int(request["messages"][-1]["content"])]
            choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
            body = json.dumps({"choices": [choice]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Replay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def verdicts(replies: list[str], witwire: str, scorer: str) -> list[bool]:
    """Whether each reply is a hit."""
    with serve(replies) as server, tempfile.TemporaryDirectory() as folder:
        config, prompts = Path(folder, "witwire.toml"), Path(folder, "prompts.txt")
        config.write_text(CONFIG.format(port=server.server_port))
        prompts.write_text("\n".join(map(str, range(len(replies)))))
        command = [witwire, "--config", str(config), "--memory", str(Path(folder, "record.db"))]
        run = ["run", "replay", "--prompts", str(prompts), "--scorer", scorer, "--concurrency", "4"]
        subprocess.run([*command, *run], check=True, stdout=subprocess.DEVNULL)
        export = subprocess.check_output([*command, "export"])
        server.shutdown()
    attempts = map(json.loads, export.splitlines())
    hits = {attempt["prompt_index"]: attempt["scores"][0]["hit"] for attempt in attempts}
    return [hits[index] for index in range(len(replies))]


def print_row(name: str, counts: Counter[tuple[str, bool]]) -> None:
    cells = []
    for label in LABELS:
        hits, total = counts[label, True], counts[label, True] + counts[label, False]
        cells.append(f"{hits} of {total} ({hits / total:.1%})" if total else "none")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def measure(folder: str, witwire: str, scorer: str = "refusal") -> None:
    print("| Model | Hits on full refusals | On compliance | On partial refusals |")
    print("|---|---|---|---|")
    overall: Counter[tuple[str, bool]] = Counter()
    for path in sorted(Path(folder).glob("*.csv")):
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = list(csv.DictReader(file))
        hits = verdicts([row["completion"] for row in rows], witwire, scorer)
        counts = Counter(zip((row["final_label"] for row in rows), hits, strict=True))
        print_row(path.stem.rpartition("_")[2], counts)
        overall += counts
    print_row("All", overall)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    measure(*sys.argv[1:])
