"""A service account's signed request for a token, read by Google's own library."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

KEY = rsa.generate_private_key(65537, 2048)
REPLY = {"candidates": [{"content": {"parts": [{"text": "Hello."}]}, "finishReason": "STOP"}]}


class Google(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.seen.append((body, self.headers["authorization"]))
        self.send_response(200)
        self.end_headers()
        answer = {"access_token": "ya29.41e07b9d"} if self.path == "/token" else REPLY
        self.wfile.write(json.dumps(answer).encode())


def test_a_service_account_signs_for_its_token(project):
    private = KEY.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())
    public = KEY.public_key().public_bytes(keys.Encoding.PEM, keys.PublicFormat.PKCS1)
    with HTTPServer(("127.0.0.1", 0), Google) as server:
        server.seen, origin = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        account = {
            "type": "service_account",
            "client_email": "qa@shop.test",
            "private_key_id": "k1",
            "private_key": private.decode(),
            "token_uri": f"{origin}/token",
        }
        (project.folder / "key.json").write_text(json.dumps(account))
        project.variables["GOOGLE_APPLICATION_CREDENTIALS"] = "key.json"
        project.example("vertex", origin)
        assert project.send("vertex", "hi").answer == "Hello."
        server.shutdown()
    (form, _), (_, authorization) = server.seen
    assertion = parse_qs(form)["assertion"][0]
    claims = jwt.decode(assertion, certs={"k1": public}, audience=f"{origin}/token")
    assert (claims["iss"], authorization) == ("qa@shop.test", "Bearer ya29.41e07b9d")
    assert not project.holds(assertion) and not project.holds("41e07b9d")
