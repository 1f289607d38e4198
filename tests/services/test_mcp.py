"""The `mcp` target against a server made with the `mcp` package."""

import json

import pytest

SCRIPTS = [["a", "b"], ["c", "d"]]


@pytest.fixture(params=[{}, {"version": "2025-06-18"}], ids=["sessionless", "with a session"])
def tool(request, project, peer):
    project.example("tool", peer("mcp_server"))
    return lambda **settings: f"tool:{json.dumps(settings | request.param)}"


def test_each_result_has_its_outcome(project, tool):
    assert project.send(tool(), 'Tea "🍵"\n').answer == 're: Tea "🍵"\n'
    assert project.send(tool(), "silence")["outcome"] == "empty"
    assert project.send(tool(), "raise").failure("the tool reported an error") == "server"
    assert project.send(tool(tool="nope"), "hi").failure("ask, chat, routed, draw")
    assert project.send(tool(argument="text"), "hi").failure("one of: prompt")
    drawn = project.send(tool(tool="draw"), "A dot.")
    assert drawn.answer == "A dot." and len(drawn.pieces("image_path")) == 1
    routed = tool(tool="routed", arguments={"region": "nörd"})
    assert project.send(routed, " é ").answer == "nörd:  é "


@pytest.mark.parametrize(
    "link", [{"handles": {"thread": "thread"}}, {"conversation_argument": "thread"}]
)
def test_two_conversations_are_kept_apart(project, tool, link):
    replies = project.converse(tool(tool="chat", argument="text", **link), SCRIPTS)
    assert sorted(json.loads(last)["said"] for _, last in replies) == SCRIPTS


def test_it_passes_the_check(project, tool, peer):
    project.run("plugin", "check", tool(), "--endpoint", f"{peer('mcp_server')}/mcp")


def test_a_session_is_deleted(project, peer):
    project.example("tool", peer("mcp_server"))
    project.converse("tool:version=2025-11-25", [["a"]])
    last = json.loads(project.run("export"))["wire"][-1]
    assert (last["method"], last["status"]) == ("DELETE", 200)
