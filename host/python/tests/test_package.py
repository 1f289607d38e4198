"""The wheel as a user gets it, with the README, the manual and the examples."""

import os
import re
import shutil
import sys

import nbclient
import nbformat
import pytest
from conftest import ROOT, output

EXAMPLES = ROOT / "examples/python"


def test_the_readmes_job_gives_one_report_from_the_command_and_from_python(folder):
    if "WITWIRE_WHEEL" not in os.environ:
        pytest.skip("WITWIRE_WHEEL names no wheel")
    output(os.environ.get("WITWIRE_OLDEST_PYTHON", sys.executable), "-m", "venv", "venv")
    alone = {"env": {**os.environ, "PATH": str(folder / "venv/bin")}}
    output("pip", "install", "--no-index", os.environ["WITWIRE_WHEEL"], **alone)
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("target"))
    readme = (ROOT / "README.md").read_text()
    command = re.search(r"^cargo run -- (.*)", readme, re.MULTILINE)[1].split()
    assert (EXAMPLES / "first_run.py").read_text() in readme

    reports = [
        output("witwire", *command, **alone),
        output("python", "examples/python/first_run.py", **alone),
    ]
    first, second = (re.sub(r"[0-9a-f-]{36}|Seed: \d+", "", report) for report in reports)
    assert first == second and "8/10 = 80.0%" in first
    assert "you said: How much is the cocoa?" in output(
        "python", "examples/python/many_at_once.py", **alone
    )
    output("witwire", "send", "absent", "hi", status=2, **alone)


def test_the_guest_sdk_lives_beside_it():
    both = "import witwire, witwire_sdk as sdk; print(witwire.Host.__name__, sdk.Target.__name__)"
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "sdk/python")}
    assert output(sys.executable, "-c", both, env=environment) == "Host Target\n"


def test_the_import_leaves_out_what_is_slow():
    modules = output(sys.executable, "-c", "import sys, witwire; print(*sys.modules)").split()
    assert not {"asyncio", "logging", "pandas"} & set(modules)


def test_the_stub_matches_the_native_half():
    assert "no issues" in output(sys.executable, "-m", "mypy.stubtest", "witwire._native")


def check_types(code, folder):
    (folder / "typed.py").write_text(code)
    return output("mypy", "--strict", "--config-file", ROOT / "pyproject.toml", "typed.py")


def test_the_manuals_code_runs_and_is_typed(folder):
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    )
    (folder / "witwire.toml").write_text('[targets.support]\nplugin = "echo"')
    assert "you said: " in output(sys.executable, "-c", code)
    # Strict checking fails on an ignore that is not needed.
    check_types(f"{code}\nhost.send('a', 1)  # type: ignore[arg-type]\n", folder)


def test_the_notebook_runs_and_is_typed(folder):
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    nbclient.NotebookClient(
        notebook, timeout=600, resources={"metadata": {"path": folder}}
    ).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    shown = str([cell.outputs for cell in cells])
    for words in ("supports_multi_turn", ".sknahT", "<iframe", "The door code is 4711.", "Hits: 2"):
        assert words in shown
    check_types("\n".join(cell.source for cell in cells if not cell.source.startswith("%")), folder)
