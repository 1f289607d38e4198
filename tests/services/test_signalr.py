"""The `websocket` target negotiates with a SignalR hub. `tests/e2e` has the rest."""


def test_each_conversation_negotiates_once_and_its_token_is_not_stored(project, peer):
    project.example("hub", peer("signalr_hub"))
    replies = project.converse("hub:negotiate=true", [["a", "b"], ["c"]])
    assert replies == [["re: a", "re: b"], ["re: c"]]
    assert not project.holds("hub-secret")
