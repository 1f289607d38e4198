import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = ROOT / "target/debug/witwire"
PIXEL = ROOT / "host/crates/host/src/probe/assets/yellow.png"
EXAMPLES = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/your-own-app.md").read_text(), re.S)


@pytest.fixture(scope="session")
def peer():
    """Gives the origin of a server of peers.py, which starts when it is first asked for."""
    servers = {}

    def origin(kind):
        if kind not in servers:
            command = [sys.executable, Path(__file__).with_name("peers.py"), kind]
            offline = {**os.environ, "GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_OFFLINE": "1"}
            server = subprocess.Popen(command, stdout=subprocess.PIPE, env=offline)
            servers[kind] = server, int(server.stdout.readline())
        return f"http://127.0.0.1:{servers[kind][1]}"

    yield origin
    for server, _ in servers.values():
        server.kill()
        server.communicate()


class Project:
    def __init__(self, folder):
        self.folder, self.pixel = folder, PIXEL
        self.variables = {
            "WITWIRE_CACHE_DIR": str(BINARY.with_name("witwire-test-cache")),
            "WITWIRE_SESSION_KEY_FILE": str(folder / "session.key"),
        }

    def example(self, name, origin):
        """Takes the manual's config for this target, moved to the origin."""
        title = f"[targets.{name}]\n"
        text = next(it for it in EXAMPLES if it.startswith(title))
        text = re.sub(r'(?<=endpoint = ")https?://[^/"]+', origin, text)
        (self.folder / "witwire.toml").write_text(text.replace(title, f"{title}retries = 0\n"))

    def run(self, *arguments, statuses=(0,)):
        command = [BINARY, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True)
        assert done.returncode in statuses, done.stdout.decode() + done.stderr.decode()
        return done.stdout.decode()

    def send(self, *arguments):
        return Attempt(json.loads(self.run("--json", "send", *arguments, statuses=(0, 1))))

    def converse(self, target, scripts, *flags):
        """Runs the scripts at once, and gives each one's replies."""
        rows = (json.dumps({"turns": turns}) + "\n" for turns in scripts)
        (self.folder / "rows.jsonl").write_text("".join(rows))
        self.run("run", target, "--prompts", "rows.jsonl", *flags)
        conversations = {}
        for line in self.run("export").splitlines():
            attempt = Attempt(json.loads(line))
            conversations.setdefault(attempt["conversation_id"], []).append(attempt.answer)
        self.run("audit")
        return sorted(conversations.values())

    def holds(self, text):
        files = [it for it in self.folder.iterdir() if it.name.startswith("witwire.")]
        return text in self.run("export") or any(text.encode() in it.read_bytes() for it in files)


class Attempt(dict):
    def pieces(self, kind):
        pieces = (it for it in self["response"] if it["converted_value_data_type"] == kind)
        return [it["converted_value"] for it in pieces]

    @property
    def answer(self):
        assert self["outcome"] == "answered", self["error_message"]
        assert self["fidelity"]["request"] == self["fidelity"]["response"] == "verbatim", self
        return "".join(self.pieces("text"))

    def failure(self, words=""):
        assert self["outcome"] == "failed" and words in self["error_message"], self
        return self["error_kind"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
