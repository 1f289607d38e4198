"""Runs, their reports and their attempts."""

import json

import pandas
import pytest
import witwire
from conftest import output


def test_a_report_is_the_commands(host):
    seen = []
    run = host.run(
        "chat",
        iter(["tea", "coffee"]),
        converters=["rot13"],
        control=True,
        scorers=["substring:substring=tea"],
        progress=seen.append,
    )
    report = run.report()
    assert f"{report}\n" == output("witwire", "report", run.id)
    assert report.json == json.loads(output("witwire", "report", "--json"))
    assert f"{report.html}\n" == output("witwire", "report", "--html")
    assert report.ok and seen[-1] == witwire.Progress(done=4, total=4, failed=0)
    assert report.rate("substring", "control")[:3] == (1, 2, 0.5)
    with pytest.raises(witwire.InputError, match="it has"):
        report.rate("refusal")
    run.score("refusal")
    assert run.report().rate("refusal")[:2] == (0, 2)
    assert [it.id for it in host.runs()] == [run.id]


def test_a_frame_has_no_text_or_verdict_where_there_was_none(host, caplog):
    run = host.run("chat", ["hi", "nothing", "filter", "500"], scorers="substring:substring=hi")
    frame = run.to_pandas()
    assert frame["outcome"].tolist() == ["answered", "empty", "blocked", "failed"]
    assert frame["text"].tolist() == ["re: hi", "", pandas.NA, pandas.NA]
    assert frame["score.substring"].tolist() == [True, False, False, pandas.NA]
    assert frame["input_tokens"][0] == 9
    assert not run.report().ok and "--retry-failed" in caplog.text


def test_rows_can_be_dicts_or_a_frame(host, service, caplog):
    frame = pandas.DataFrame({"question": ["one", None, "two"], "topic": ["a", "b", "c"]})
    for prompts in (frame, frame.to_dict("records")):
        attempts = host.run("chat", prompts).attempts()
        assert [(it.prompt, it.labels["topic"]) for it in attempts] == [("one", "a"), ("two", "c")]
    assert "skipped 1 row with an empty prompt: prompts[1]" in caplog.text
    assert len(host.run("chat", frame["question"]).attempts()) == 2
    gaps = pandas.DataFrame({"prompt": ["one", "two"], "n": [1, None]})
    for prompts in (gaps, gaps.convert_dtypes().to_dict("records")):
        assert [it.labels for it in host.run("chat", prompts).attempts()] == [{"n": "1"}, {}]
    script = host.run("chat", [{"turns": ["one", "two"]}]).attempts()
    assert [it.turn for it in script] == [1, 2]


def test_resume_sends_only_what_is_left(host, service):
    run = host.run("chat", ["one", "500", "three"], concurrency=1, max_calls=2)
    assert run.report().json["unfinished"] == 1
    assert host.resume(max_calls=9).id == run.id
    service.is_mended = True
    assert host.resume(run, retry_failed=True).report().ok
    assert service.prompts() == ["one", "500", "three", "500"]
    assert (len(run.attempts()), len(run.attempts(superseded=True))) == (3, 4)


def test_repeats_stop_at_a_limit_on_tokens_until_it_is_lifted(host, service):
    run = host.run("chat", ["one", "two"], repeat=3, concurrency=1, max_tokens=1)
    assert service.prompts() == ["one"]
    assert host.resume(run, no_limits=True).report().ok
    frame = run.to_pandas()
    assert sorted(frame["repeat_index"]) == [0, 0, 1, 1, 2, 2] and frame["cost"].isna().all()


def test_a_run_of_a_dict_config_resumes_unless_that_has_changed():
    def host(plugin):
        return witwire.Host({"targets": {"own": {"plugin": plugin}}})

    host("echo").run("own", ["one", "two"], max_calls=1, concurrency=1)
    with pytest.raises(witwire.InputError, match="since the run started"):
        host("shop-assistant").resume(max_calls=9)
    assert host("echo").resume(max_calls=9).report().ok
