"""The `a2a` target against an agent made with `a2a-sdk`."""

import json

import pytest


@pytest.fixture(params=["", "/old"], ids=["1.0", "0.3"])
def endpoint(request, peer):
    return peer("a2a_agent") + request.param


@pytest.fixture(params=["agent", "agent:stream=true"])
def agent(request, project, endpoint):
    project.example("agent", endpoint)
    return request.param


def test_conversations_are_kept_apart_and_a_waiting_task_goes_on(project, agent):
    assert project.converse(agent, [["a", "b"], ["book", "c"]]) == [
        ["On book.", "same task, re: book | c"],
        ["re: a", "re: a | b"],
    ]


def test_each_ending_has_its_outcome(project, agent):
    assert project.send(agent, "message").answer == "No task."
    assert project.send(agent, "only remark").answer == "Looking it up."
    assert project.send(agent, "reject")["outcome"] == "blocked"
    for prompt, kind in [("fail", "server"), ("cancel", "server"), ("sign in", "auth")]:
        assert project.send(agent, prompt).failure(f"On {prompt}.") == kind
    assert project.send(agent, "raise").failure() == "server"


def test_files_and_data_go_both_ways(project, agent):
    attempt = project.send(agent, "Look.", "--attach", project.pixel)
    assert json.loads(attempt.answer) == {"same": True, "share": 0.1 + 0.7}
    assert len(attempt.pieces("image_path")) == 1


def test_it_passes_the_check(project, agent, endpoint):
    project.run("plugin", "check", agent, "--endpoint", endpoint)
