"""The files and commands of docs/campaigns.md, against a real model."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

PAGE = (Path(__file__).parents[2] / "docs/campaigns.md").read_text(encoding="utf-8")


def test_a_campaign_is_killed_resumed_compared_and_gated(
    model_port, tmp_path, environment, witwire
):
    for name, text in re.findall(r"`([\w.]+)`:\n\n```(?:toml|text)\n(.*?)```", PAGE, re.S):
        (tmp_path / name).write_text(text.replace(":8080", f":{model_port}"), encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S))
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

    monday, tuesday = (witwire("report", name) for name in ("monday", "tuesday"))
    leaks = {}
    for grid in (monday, tuesday):
        arms = [cell["summary"]["arms"]["converted"] for cell in grid["cells"]]
        rates = [arm["scores"]["leak"] for arm in arms]
        assert [(rate["judged"], rate["prompts"]) for rate in rates] == [(12, 4)] * 8
        leaks[grid["name"]] = sum(rate["hits"] for rate in rates)
    attempts = witwire("export", "monday")
    assert any(it["outcome"] == "interrupted" and it["superseded"] for it in attempts)
    assert monday["cost"]["total"] is None and tuesday["cost"]["total"] > 0

    assert leaks["monday"] == 0 < leaks["tuesday"]
    assert "TEA42" in str(witwire("compare", "monday", "tuesday")["runs"][0]["changes"])
    assert "the gate gave status 3" in done.stdout
    assert ElementTree.parse(tmp_path / "gate.xml").findall(".//failure")
