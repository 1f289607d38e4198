"""The installed wheel, in a folder of its own, with a mock service on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import witwire

ROOT = Path(__file__).parents[3]
KEY = "sk-7Qm2x9LwT4vB8nZc"
# Only a hang takes this long.
PATIENCE = 120

CONFIG = """
[targets.chat]
plugin = "openai-chat"
endpoint = "{url}/v1"
api_key_env = "CHAT_KEY"
retries = 0
config.model = "m"
capabilities.input_modalities = [["text"], ["image_path"]]

[targets.app]
plugin = "http"
endpoint = "{url}"
retries = 0
[targets.app.config]
open_request = "POST /open"
session_from_open.id = "id"
url = "/say"
body = '{{"session": {{SESSION.id}}, "text": "{{PROMPT}}"}}'
reply_path = "reply"
close_request = "POST /close/{{SESSION.id}}"

[routes.encoded]
target = "chat"
converters = ["base64"]
"""


class Service(BaseHTTPRequestHandler):
    """A chat API that does what the prompt names, and an app that keeps sessions."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        self.server.seen.append((self.path, body, self.headers.get("authorization")))
        status, document = self.answer(body, self.server)
        data = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def answer(self, body, server):
        prompt = str(body["messages"][-1]["content"] if "messages" in body else body.get("text"))
        if prompt == "hold" or "Hold on?" in prompt:
            server.is_holding.set()
            server.may_answer.wait(PATIENCE)
        if self.path != "/v1/chat/completions":
            is_refused = self.path.startswith("/close") and server.refuses_to_close
            return 500 if is_refused else 200, {"id": 7, "reply": f"app: {body.get('text')}"}
        if prompt == "meet":
            server.meeting.wait(PATIENCE)
        if prompt == "500" and not server.is_mended:
            return 500, {"error": {"message": "the mock \x1b[2Jrefuses"}}
        if prompt == "call":
            call = {
                "id": "c1",
                "type": "function",
                "function": {"name": "clock", "arguments": "{}"},
            }
            return 200, {
                "choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]
            }
        content, reason = {"filter": ("Once", "content_filter"), "nothing": ("", "stop")}.get(
            prompt, (f"re: {prompt}", "stop")
        )
        choice = {"message": {"content": content}, "finish_reason": reason}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    refuses_to_close = is_mended = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Service)
        self.seen, self.is_holding, self.may_answer = [], threading.Event(), threading.Event()

    def prompts(self):
        return [body["messages"][-1]["content"] for _, body, _ in self.seen]

    def handle_error(self, *arguments):
        """A client that was interrupted has hung up."""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WITWIRE_MEMORY", raising=False)
    monkeypatch.setenv("CHAT_KEY", KEY)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


@pytest.fixture
def service(folder):
    with Server() as service:
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        config = CONFIG.format(url=f"http://127.0.0.1:{service.server_port}")
        (folder / "witwire.toml").write_text(config)
        yield service
        service.may_answer.set()
        service.shutdown()


@pytest.fixture
def host(service):
    with witwire.Host() as host:
        yield host


def output(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, done.stderr
    return done.stdout


def exported():
    return [json.loads(line) for line in output("witwire", "export").splitlines()]
