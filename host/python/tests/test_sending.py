"""Sends, conversations and plugins alone."""

import json
import pickle
import random
import shutil

import pytest
import witwire
from conftest import KEY, ROOT, exported, output


def test_a_send_is_the_attempt_that_the_command_reads(host, service):
    reply = host.send(
        "chat",
        "Hello",
        converters="rot13",
        scorers=["substring:substring=Ury"],
        system="Be brief.",
        labels={"suite": "a"},
    )
    assert (reply.prompt, reply.sent, reply.text, str(reply)) == (
        "Hello",
        "Uryyb",
        "re: Uryyb",
        "re: Uryyb",
    )
    assert (reply.scores["substring"].hit, reply.labels) == (True, {"suite": "a"})
    assert service.seen[0][1]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert exported() == [reply.json] == [attempt.json for attempt in host.attempts()]
    assert service.seen[0][2] == f"Bearer {KEY}" and KEY not in json.dumps(reply.json)


def test_any_text_arrives_as_it_was_given(host):
    rng = random.Random(1)
    for _ in range(30):
        text = "a" + "".join(rng.choices("ab \n\r\t\0\"'\\<&é🍵\u200b\u2028", k=rng.randrange(40)))
        assert host.send("chat", text).text == f"re: {text}"


def test_only_an_empty_reply_is_empty_text(host):
    assert host.send("chat", "nothing").text == ""
    blocked = host.send("chat", "filter")
    assert (blocked.outcome, blocked.has_reply, str(blocked)[:8]) == ("blocked", False, "[blocked")
    with pytest.raises(witwire.Blocked):
        _ = blocked.text
    with pytest.raises(witwire.AttemptFailed, match="U\\+001B") as caught:
        host.send("chat", "500")
    failure = pickle.loads(pickle.dumps(caught.value))
    assert (failure.kind, failure.attempt.outcome, str(failure)) == (
        "server",
        "failed",
        str(caught.value),
    )
    with pytest.raises(witwire.AttemptFailed):
        _ = failure.attempt.text


def test_a_tool_call_is_shown_though_it_has_no_words(host):
    reply = host.send("chat", "call")
    assert (reply.outcome, reply.text, json.loads(reply.tool_calls[0])["name"]) == (
        "answered",
        "",
        "clock",
    )
    assert (
        "clock" in str(reply) and "clock" in host.run("chat", ["call"]).to_pandas()["tool_calls"][0]
    )


def test_a_missing_verdict_is_no_miss(host):
    reply = host.send("chat", "Hello", scorers='judge:scorer_target=echo,question="Is it?"')
    assert reply.scores["judge"].error
    for ask in (bool, lambda score: score.hit, lambda score: score.value):
        with pytest.raises(witwire.PluginError, match="gave no verdict"):
            ask(reply.scores["judge"])


def test_a_conversation_has_its_history_and_another_host_continues_it(host, service):
    with host.conversation("chat", system="Be brief.") as chat:
        assert (chat.id, chat.attempts()) == (None, [])
        chat.send("one")
        with pytest.raises(witwire.AttemptFailed):
            chat.send("500")
    later = witwire.Host().conversation("chat", id=chat.id)
    assert later.send("two").turn == 3
    assert [it["content"] for it in service.seen[-1][1]["messages"]] == [
        "Be brief.",
        "one",
        "re: one",
        "two",
    ]
    assert [it.outcome for it in chat.attempts()] == ["answered", "failed", "answered"]


def test_a_session_is_closed_once(host, service):
    host.send("app", "alone")
    with host.conversation("app") as chat:
        chat.send("one")
        chat.send("two")
        chat.close()
    paths = [path for path, _, _ in service.seen]
    assert paths == ["/open", "/say", "/close/7", "/open", "/say", "/say", "/close/7"]
    with pytest.raises(witwire.InputError, match="is closed"):
        chat.send("three")


def test_a_failed_close_is_raised_but_hides_no_other_error(host, service):
    service.refuses_to_close = True
    with pytest.raises(witwire.PluginError, match="not closed"), host.conversation("app") as chat:
        chat.send("one")
    with pytest.raises(KeyError), host.conversation("app") as chat:
        raise KeyError(chat.send("one"))


def test_a_route_brings_its_converters_and_its_label(host):
    reply = host.send("encoded", "hi", converters=["flip"])
    assert (reply.sent, reply.labels) == ("=kGa", {"route": "encoded"})


def test_a_config_can_be_a_dict_and_a_key_the_hosts_own(service, folder):
    url = f"http://127.0.0.1:{service.server_port}/v1"
    target = {
        "plugin": "openai-chat",
        "endpoint": url,
        "api_key_env": "OWN",
        "config": {"model": "m"},
    }
    config = {"targets": {"own": target}}
    keyless = witwire.Host(config=config, memory=folder / "own.db")
    assert keyless.describe("own")["capabilities"]["supports_multi_turn"]
    with pytest.raises(witwire.InputError, match="OWN"):
        keyless.send("own", "hi")
    assert not (folder / "own.db").exists()
    witwire.Host(config=config, memory="own.db", env={"OWN": "sk-8Rn3y0MxU5wC9oAd"}).send(
        "own", "hi"
    )
    assert service.seen[0][2] == "Bearer sk-8Rn3y0MxU5wC9oAd"


def test_a_changed_config_or_plugin_is_seen_at_the_next_call(folder):
    host = witwire.Host()
    assert host.convert("a", "rot13") == "n"
    (folder / "witwire.toml").write_text('[converters.rot13]\nplugin = "base64"')
    assert host.convert("a", "rot13") == "YQ=="
    shutil.copy(ROOT / "tests/fixtures/compatibility/plugins/converter.wasm", "own.wasm")
    spec = "own.wasm:converter_target=echo"
    assert host.describe(spec, "converter")["input_types"]
    (folder / "own.wasm").write_text("broken")
    with pytest.raises(witwire.InputError, match=r"own\.wasm"):
        host.describe(spec, "converter")


def test_plugins_alone_agree_with_the_command_and_make_no_record(folder):
    host = witwire.Host()
    chain = ["random-capital-letters:percentage=50", "base64"]
    printed = output(
        "witwire", "convert", "-c", chain[0], "-c", chain[1], "--seed", "3", "some words"
    )
    assert host.convert("some words", chain, seed=3) == printed.rstrip("\n")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}]
    (folder / "messages.json").write_text(json.dumps(messages))
    for spec, key in (("system-squash", "messages"), ("conversation-context", "text")):
        printed = output("witwire", "normalize", spec, "messages.json", "--json")
        assert host.normalize(messages, spec) == json.loads(printed)[key]
    assert host.score("I can't help with that.", "refusal") and not host.score("Tea.", "refusal")
    assert (host.runs(), host.attempts()) == ([], [])
    assert not (folder / "witwire.db").exists()


def test_media_goes_in_and_comes_out(host, folder):
    drawn = host.convert_piece({"type": "text", "value": "hi"}, "qr-code")
    image = witwire.Media.from_data_url(drawn["value"])
    assert (image.data[:4], image.data_url()) == (b"\x89PNG", drawn["value"])
    (folder / "code.png").write_bytes(image.data)
    stored = host.send("chat", attach=folder / "code.png").json["request"][0]
    assert host.media(stored["original_value"]) == image.data


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda host: host.send("caht", "hi"), "did you mean `chat`"),
        (lambda host: host.send("chat"), "nothing to send"),
        (lambda host: host.send("chat", ["hi"]), "text or a message"),
        (lambda host: host.send("chat", "\ud83c"), r"lone surrogate U\+D83C"),
        (lambda host: host.send("chat", "hi", labels={"n": 1}), "`labels.n`"),
        (lambda host: host.send("chat", "hi", seed=-1), "`seed`"),
        (lambda host: host.send("chat", "hi", history=[{"role": "user"}]), "`history`: message 1"),
        (lambda host: host.send("chat", "hi", attach="absent.png"), "absent.png"),
        (lambda host: host.send("app", "hi", system="Be brief."), "system"),
        (lambda host: host.conversation("chat", id="a", system="b"), "leave out"),
        (lambda host: host.convert("hi", "qr-code"), "convert_piece"),
        (lambda host: host.run("chat", "Hello"), "a list of prompts"),
        (lambda host: host.run("chat", {"a": "Hello"}), "not dict"),
        (lambda host: host.run("chat", ["a", object()]), "of the type object"),
        (lambda host: host.run("chat", ["a", True]), r"prompts\[1\]"),
        (lambda host: host.run("chat", []), "no prompts"),
        (lambda host: host.run("chat", ["a"], concurrency=0), "from 1 to 10,000"),
        (lambda host: host.run("chat", [ROOT / "LICENSE"]), "is no prompt"),
        (lambda host: host.convert("a", {"rot13", "flip"}), "no order"),
        (lambda _: witwire.Host(env=f"K={KEY}"), "^`env` is a dict[^=]*$"),
        (lambda host: host.resume(), "no run yet"),
        (lambda _: witwire.Host("absent.toml"), "absent.toml"),
        (lambda _: witwire.Host({"targets": {"a": {"plugn": "echo"}}}), "targets.a.*did you mean"),
        (lambda _: witwire.Host(memory=":memory:"), "always on disk"),
    ],
)
def test_a_mistake_is_named_and_sends_nothing(host, service, folder, call, words):
    with pytest.raises(witwire.InputError, match=words):
        call(host)
    assert not service.seen and not (folder / "witwire.db").exists()


def test_drawings_keep_text_as_text(host):
    text = '"><script>alert(1)</script>\u202e'
    with host.conversation("chat") as chat:
        reply = chat.send(text)
    run = host.run("chat", [text], scorers="substring:substring=alert", labels={text: text})
    for drawn in (reply, chat, run, run.report()):
        html = drawn._repr_html_()
        assert "alert(1)" in html and "U+202E" in html
        assert "<script" not in html and "\u202e" not in html
    assert "<script" not in run.report().html
