"""The `websocket` target against a server made with `python-socketio`."""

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
