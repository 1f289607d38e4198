import json
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

BINARY = Path(__file__).parents[2] / "target/debug/witwire"


@pytest.fixture
def environment():
    return {
        "PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}",
        "WITWIRE_CACHE_DIR": str(BINARY.with_name("witwire-test-cache")),
    }


@pytest.fixture
def witwire(tmp_path, environment):
    """Runs the binary in the test's folder, and gives what it prints with --json."""

    def run(*arguments):
        command = [BINARY, "--json", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def model_port(request, tmp_path):
    """Its parameter, if it has one, is more flags for the server."""
    if "WITWIRE_TEST_MODEL" not in os.environ:
        pytest.skip("needs llama.cpp and a model; run .ci/campaign test")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["llama-server", "--model", os.environ["WITWIRE_TEST_MODEL"], "--port", port]
    command += ["--host", "127.0.0.1", "--jinja", "--no-webui"]
    command += [
        "--parallel",
        "4",
        "--ctx-size",
        "2048",
        "--threads",
        "2",
        *getattr(request, "param", []),
    ]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    log = (tmp_path / "model.log").open("w")
    with log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while True:
                assert server.poll() is None, "llama-server has ended; see model.log"
                try:
                    direct.open(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield port
        finally:
            server.kill()
