"""The `bedrock` target against a mock that holds both sides to botocore's signer and model."""

import base64
import json
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import botocore.session
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer
from botocore.validate import validate_parameters

SERVICE = botocore.session.get_session().get_service_model("bedrock-runtime")
CONVERSE, STREAM = map(SERVICE.operation_model, ["Converse", "ConverseStream"])
EVENTS = STREAM.output_shape.members["stream"]
KEYS = Credentials(
    "AKIDEXAMPLE41E07B9D", "wJalrXUtnFEMI/K7MDENG+bPxRfiCY", "FwoGZXIvYXdz/41e07b9d="
)
ACCOUNT = {
    "usage": {"inputTokens": 9, "outputTokens": 2, "totalTokens": 11},
    "metrics": {"latencyMs": 5},
}
BOTH = pytest.mark.parametrize("target", ["nova", "nova:stream=true"])


def frame(name, payload):
    validate_parameters({name: payload}, EVENTS)
    kind = "exception" if name.endswith("Exception") else "event"
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(value)) + value.encode()
        for key, value in {":message-type": kind, f":{kind}-type": name}.items()
    )
    content = headers + json.dumps(payload).encode()
    data = struct.pack(">II", len(content) + 16, len(headers))
    for part in (content, b""):
        data += struct.pack(">I", zlib.crc32(data)) + part
    reader = EventStreamBuffer()
    reader.add_data(data)
    assert json.loads(next(reader).payload) == payload
    return data


def delta(text):
    return frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}})


class Bedrock(BaseHTTPRequestHandler):
    """Says back what the user has said, and ends as the server's attributes say."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["content-length"])), self.server
        if not self.is_signed(body):
            return self.answer(403, b"{}", {"x-amzn-ErrorType": "InvalidSignatureException"})
        _, _, model, route = self.path.split("/")
        request = server.request = {"modelId": unquote(model), **json.loads(body)}
        validate_parameters(request, (CONVERSE if route == "converse" else STREAM).input_shape)
        if server.raw:
            return self.answer(*server.raw)
        said = [it["content"] for it in request["messages"] if it["role"] == "user"]
        text = " | ".join(block.get("text", "[file]") for blocks in said for block in blocks)
        stop, account = {"stopReason": server.reason}, ACCOUNT | server.trace
        if route == "converse":
            message = {"role": "assistant", "content": [{"text": text}]}
            reply = {"output": {"message": message}, **stop, **account}
            validate_parameters(reply, CONVERSE.output_shape)
            return self.answer(200, json.dumps(reply).encode(), {})
        frames = [frame("messageStart", {"role": "assistant"}), delta(text[:1]), delta(text[1:])]
        frames += [frame("messageStop", stop), frame("metadata", account)]
        return self.answer(*streamed(*frames))

    def is_signed(self, body):
        given = self.headers["authorization"]
        names = given.split("SignedHeaders=")[1].split(",")[0].split(";")
        headers = {name: self.headers[name] for name in names}
        request = AWSRequest("POST", f"http://{headers['host']}{self.path}", headers, body)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(KEYS, "bedrock", "us-east-1")
        text = signer.string_to_sign(request, signer.canonical_request(request))
        has_token = headers["x-amz-security-token"] == KEYS.token
        return has_token and given.endswith(signer.signature(text, request))

    def answer(self, status, body, headers):
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def streamed(*frames):
    return 200, b"".join(frames), {"Content-Type": "application/vnd.amazon.eventstream"}


@pytest.fixture(autouse=True)
def service(project):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bedrock) as server:
        server.reason, server.trace, server.raw = "end_turn", {}, None
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        project.example("nova", server.origin)
        project.variables |= {
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEYS.access_key,
            "AWS_SECRET_ACCESS_KEY": KEYS.secret_key,
            "AWS_SESSION_TOKEN": KEYS.token,
        }
        yield server
        server.shutdown()


@BOTH
def test_signed_conversations_are_kept_apart(project, service, target):
    assert project.converse(target, [["a", "é"], ["c", "d"]]) == [["a", "a | é"], ["c", "c | d"]]
    assert not any(map(project.holds, [KEYS.secret_key, KEYS.token, "Signature="]))
    project.run("plugin", "check", target, "--endpoint", service.origin)


def test_an_arn_an_image_and_settings_fit_the_model(project, service):
    arn = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-lite-v1:0"
    target = "nova:" + json.dumps({"model": arn, "max_tokens": 9, "top_p": 0.5, "stop": ["."]})
    assert project.send(target, "Look.", "--attach", project.pixel, "--system", "Be brief.").answer
    blocks = service.request["messages"][0]["content"]
    source = next(it["image"]["source"] for it in blocks if "image" in it)
    assert base64.b64decode(source["bytes"]) == project.pixel.read_bytes()
    assert service.request["modelId"] == arn
    project.variables["AWS_SECRET_ACCESS_KEY"] = "wrong-41e07b9d"
    assert project.send(target, "hi").failure("InvalidSignature") == "auth"


@BOTH
def test_every_stop_reason_has_its_outcome(project, service, target):
    outcomes = {
        "answered": ["end_turn", "tool_use", "stop_sequence"],
        "truncated": ["max_tokens", "model_context_window_exceeded"],
        "blocked": ["guardrail_intervened", "content_filtered"],
        "failed": ["malformed_model_output", "malformed_tool_use"],
    }
    for service.reason in SERVICE.shape_for("StopReason").enum:
        attempt = project.send(target, "hi")
        outcome = "truncated" if attempt["metadata"].get("truncated") else attempt["outcome"]
        assert service.reason in outcomes[outcome], attempt
    project.run("audit")


@BOTH
def test_a_guardrail_that_only_masks_does_not_block(project, service, target):
    service.reason = "guardrail_intervened"
    for actions, outcome in [(["ANONYMIZED"], "answered"), (["ANONYMIZED", "BLOCKED"], "blocked")]:
        found = [{"match": "a@b.test", "type": "EMAIL", "action": it} for it in actions]
        policy = {"sensitiveInformationPolicy": {"piiEntities": found, "regexes": []}}
        service.trace = {"trace": {"guardrail": {"outputAssessments": {"abc123": [policy]}}}}
        assert project.send(target, "hi")["outcome"] == outcome
    project.run("audit")


def test_every_error_of_the_model_is_a_failure_of_its_kind(project, service):
    kinds = {
        "bad_request": ["Validation", "ResourceNotFound"],
        "auth": ["AccessDenied"],
        "timeout": ["ModelTimeout"],
        "rate_limited": ["Throttling", "ModelNotReady"],
        "server": ["InternalServer", "ServiceUnavailable", "ModelError", "ModelStreamError"],
    }
    errors = [
        (it.name, (it.metadata["error"]["httpStatusCode"], b'{"message": "not now"}', header))
        for it in STREAM.error_shapes
        for header in [{"x-amzn-ErrorType": f"{it.name}:http://internal.amazon.com/"}]
    ]
    errors += [
        (shape.name, streamed(delta("So"), frame(name, {"message": "not now"})))
        for name, shape in EVENTS.members.items()
        if name.endswith("Exception")
    ]
    assert len(errors) >= 14
    for name, service.raw in errors:
        kind = project.send("nova", "hi").failure("not now")
        assert name.removesuffix("Exception") in kinds.get(kind, []), (name, kind, service.raw)
    project.run("audit")


def test_a_stream_that_is_cut_or_corrupt_is_no_answer(project, service):
    end = frame("messageStop", {"stopReason": "end_turn"})
    for rest, kind in [(b"", "connection"), (end[:-5], "connection"), (end[:-1] + b"?", "bad")]:
        service.raw = streamed(delta("So"), rest)
        assert project.send("nova", "hi").failure().startswith(kind)


def test_a_streamed_call_and_its_reasoning_are_whole(project, service):
    def block(event, index, **fields):
        return frame(f"contentBlock{event}", {"contentBlockIndex": index, **fields})

    service.raw = streamed(
        block("Delta", 0, delta={"reasoningContent": {"text": "Hm."}}),
        block("Start", 1, start={"toolUse": {"toolUseId": "t1", "name": "weather"}}),
        *(block("Delta", 1, delta={"toolUse": {"input": it}}) for it in ['{"city"', ':"Oslo"}']),
        block("Stop", 1),
        frame("messageStop", {"stopReason": "tool_use"}),
        frame("metadata", ACCOUNT),
    )
    attempt = project.send("nova:stream=true", "hi")
    assert (attempt.answer, attempt.pieces("reasoning")) == ("", ["Hm."])
    assert json.loads(attempt.pieces("function_call")[0])["arguments"] == '{"city":"Oslo"}'
    assert attempt["metadata"]["usage"]["input_tokens"] == 9
