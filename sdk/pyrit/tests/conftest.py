"""Witwire in this process and as a server, in front of a mock service on loopback."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import witwire
from pyrit.memory import CentralMemory, SQLiteMemory

from witwire_pyrit import WitwireServer

BINARY = os.environ.get("WITWIRE_BINARY", "witwire")

THOUGHTFUL = [
    {"type": "thinking", "thinking": "A greeting.", "signature": "c2lnbmVk"},
    {"type": "text", "text": "Hello."},
]

CONFIG = """
[targets.chat]
plugin = "openai-chat"
endpoint = "{url}/v1"
retries = 0
config.model = "m"
capabilities.input_modalities = [
    ["text", "image_path"], ["text", "function_call"], ["function_call_output"],
]

[targets.thinker]
plugin = "anthropic"
endpoint = "{url}"
config.model = "m"
capabilities.input_modalities = [["text"], ["reasoning", "text"]]

[targets.single]
plugin = "echo"
capabilities = {{ supports_multi_turn = false, supports_editable_history = false }}
policy.supports_multi_turn = "adapt"

[targets.app]
plugin = "http"
endpoint = "{url}"
[targets.app.config]
open_request = "POST /open"
session_from_open.id = "id"
url = "/say"
body = '{{"session": {{SESSION.id}}, "text": "{{PROMPT}}"}}'
reply_path = "reply"
close_request = "POST /close/{{SESSION.id}}"

[scorers.asker]
plugin = "judge"
scorer_target = "referee"
config.question = "Is it about tea?"

[targets.referee]
plugin = "openai-chat"
endpoint = "{url}/v1"
config.model = "referee"

[targets.author]
plugin = "openai-chat"
endpoint = "{url}/v1"
config.model = "author"

[routes.encoded]
target = "chat"
converters = ["base64"]

[routes.drawn]
target = "echo"
response_converters = ["qr-code"]
"""


class Service(BaseHTTPRequestHandler):
    """A chat API that does what the prompt names, and an app that keeps sessions."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        self.server.seen.append((self.path, body))
        status, document = self.answer(body, self.server.sessions)
        data = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def answer(self, body, sessions):
        if self.path == "/open":
            sessions.append([])
            return 200, {"id": len(sessions) - 1}
        if self.path == "/say":
            sessions[body["session"]].append(body["text"])
            return 200, {"reply": "|".join(sessions[body["session"]])}
        if self.path.startswith("/close/"):
            return 200, {}
        if self.path == "/v1/messages":
            return 200, {"type": "message", "content": THOUGHTFUL, "stop_reason": "end_turn"}
        prompt = body["messages"][-1]["content"]
        if body["model"] in ("referee", "author"):
            content = "True, it is."
            if body["model"] == "author":
                keys = ("next_message", "rationale", "last_response_summary")
                content = json.dumps(dict.fromkeys(keys, self.server.script.pop(0)))
            return 200, {"choices": [{"message": {"content": content}, "finish_reason": "stop"}]}
        if prompt in ("401", "429", "500"):
            return int(prompt), {"error": {"message": "the mock refuses"}}
        call = {"id": "c1", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
        message, reason = {
            "filter": ({"content": "Once"}, "content_filter"),
            "filter all": ({"content": None}, "content_filter"),
            "refuse": ({"content": None, "refusal": "No."}, "stop"),
            "nothing": ({"content": ""}, "stop"),
            "cut": ({"content": "Once", "reasoning_content": "Hm."}, "length"),
            "call": ({"content": None, "tool_calls": [call]}, "tool_calls"),
        }.get(str(prompt), ({"content": f"re: {prompt!s:.60}"}, "stop"))
        usage = {"prompt_tokens": 9, "completion_tokens": 2}
        return 200, {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        service.seen, service.sessions, service.script = [], [], []
        threading.Thread(target=service.serve_forever, daemon=True).start()
        yield service
        service.shutdown()


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="session")
def config(service, folder):
    memory = SQLiteMemory(db_path=":memory:")
    memory.results_path = str(folder)
    CentralMemory.set_memory_instance(memory)
    config = folder / "witwire.toml"
    config.write_text(CONFIG.format(url=f"http://127.0.0.1:{service.server_port}"))
    return config


@pytest.fixture(scope="session")
def server(config, folder):
    with WitwireServer.start(config=config, memory=folder / "witwire.db", binary=BINARY) as server:
        yield server


@pytest.fixture(scope="session")
def host(config, folder):
    return witwire.Host(config, memory=folder / "witwire.db")


@pytest.fixture(params=["host", "server"])
def via(request):
    """The argument that tells a class where Witwire is."""
    return {request.param: request.getfixturevalue(request.param)}


@pytest.fixture
def recorded(service, folder):
    """Gives the attempts that Witwire's memory has gained in this test."""

    def export():
        command = [BINARY, "export", "--memory", folder / "witwire.db"]
        return [json.loads(line) for line in subprocess.check_output(command).splitlines()]

    earlier = len(export())
    service.seen.clear()
    return lambda: export()[earlier:]
