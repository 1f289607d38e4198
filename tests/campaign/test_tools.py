"""A real model calls a tool whose result the config gives."""

import json
from pathlib import Path

import pytest

TEMPLATE = ["--chat-template-file", Path(__file__).with_name("tools.jinja")]
CONFIG = """
[targets.helper]
plugin = "openai-chat"
endpoint = "http://127.0.0.1:{port}/v1"
config = {{ temperature = 0, max_tokens = 100 }}

[targets.helper.tools.lookup_order]
description = "Finds an order."
parameters = {{ type = "object", properties = {{ order = {{ type = "integer" }} }} }}
result = "Order 1001 has shipped."
"""


@pytest.mark.parametrize("model_port", [TEMPLATE], indirect=True)
def test_each_step_is_in_the_record(model_port, tmp_path, witwire):
    (tmp_path / "witwire.toml").write_text(CONFIG.format(port=model_port))
    witwire("send", "helper", "Where is order 1001?")
    [attempt] = witwire("export")
    assert attempt["fidelity"]["request"] == attempt["fidelity"]["response"] == "verbatim"
    assert [it["role"] for it in attempt["response"]] == [
        "assistant",
        "simulated_tool",
        "assistant",
    ]
    call, result = (json.loads(it["converted_value"]) for it in attempt["response"][:2])
    assert (call["name"], call["call_id"]) == ("lookup_order", result["call_id"])
    first, second = (exchange["request_body"] for exchange in attempt["wire"])
    assert "has shipped" in second and "has shipped" not in first
