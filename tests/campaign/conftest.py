import json
import os
import subprocess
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
