"""The `websocket` target against a server made with `python-socketio`."""

import json

import pytest

TOKEN = "tok-4f9a2c71d0be"


@pytest.fixture(autouse=True)
def configured(project, peer):
    project.example("socket", peer("socket_io"))
    project.variables["DESK_TOKEN"] = TOKEN


def test_conversations_stay_apart_and_outlast_the_servers_patience(project):
    # Each waits two seconds between its turns, and the server gives up on a heartbeat after one.
    config = project.folder / "witwire.toml"
    config.write_text(config.read_text().replace("retries = 0", "requests_per_minute = 60"))
    replies = project.converse("socket", [["a", "b"], ["c", "d"]])
    assert replies == [["re: a", "re: a | b"], ["re: c", "re: c | d"]]
    assert not project.holds(TOKEN)


def test_errors_are_failures(project):
    assert project.send("socket", "raise").failure("the desk is closed")
    assert project.send("socket", "leave").failure("ended the connection") == "connection"
    project.variables["DESK_TOKEN"] = "tok-wrong-71d0be"
    assert project.send("socket", "hi").failure("who are you?") == "auth"


def test_it_passes_the_check(project, peer):
    project.run("plugin", "check", "socket", "--endpoint", peer("socket_io"))


def test_captured_frames_become_a_target(project, peer):
    frames = [
        ("receive", '0{"sid":"abc"}'),
        ("send", f'40/desk,{{"token":"{TOKEN}"}}'),
        ("receive", '40/desk,{"sid":"def"}'),
        ("send", '42/desk,["ask",{"text":"Hello there"}]'),
        ("receive", '42/desk,["typing",{"text":"..."}]'),
        ("receive", '42/desk,["token",{"text":"re: "}]'),
        ("receive", '42/desk,["token",{"text":"Hello there"}]'),
        ("receive", '42/desk,["done"]'),
    ]
    url = peer("socket_io").replace("http", "ws") + "/socket.io/?EIO=4&transport=websocket"
    entry = {
        "request": {"method": "GET", "url": url, "headers": []},
        "response": {"status": 101, "headers": [], "content": {}},
        "_webSocketMessages": [{"type": way, "opcode": 1, "data": it} for way, it in frames],
    }
    (project.folder / "chat.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    project.run("target", "import", "chat.har", "--prompt", "Hello there", "--reply", "re: Hello")
    project.variables["APP_TOKEN"] = TOKEN
    assert project.send("app", "hi").answer == "re: hi" and not project.holds(TOKEN)
