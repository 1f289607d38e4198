"""Builds the plugin in the current folder. `witwire plugin build` runs `sdk/build.py OUTPUT`."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import dependencies

KINDS = ("target", "converter", "normalizer", "scorer")
SDK = Path(__file__).resolve().parent
COMPONENTIZE = "import componentize_py; componentize_py.script()"
# An environment of its own keeps whatever else is installed out of the component.
ENVIRONMENT = Path(".venv/guest")


def check_syntax() -> None:
    """With ruff, since this Python may not know the syntax of the guest's."""
    version = "py" + dependencies.GUEST_PYTHON.replace(".", "")
    options = ["--quiet", "--isolated", "--no-cache", "--no-respect-gitignore", "--select=F706"]
    command = [sys.executable, "-m", "ruff", "check", *options, "--target-version", version, "src"]
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def texts(table: dict[str, Any], key: str) -> list[str]:
    values = table.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        sys.exit(f'pyproject.toml: `{key}` must be a list of strings, such as ["a", "b"]')
    return values


def build(output: str, entry: Path) -> None:
    try:
        manifest = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8-sig"))
    except ValueError as error:
        sys.exit(f"pyproject.toml: {error}")
    project, own = manifest.get("project", {}), manifest.get("tool", {}).get("witwire", {})
    if (kind := own.get("kind")) not in KINDS:
        sys.exit(f"pyproject.toml: set `kind` under [tool.witwire] to one of {', '.join(KINDS)}")
    if not isinstance(version := project.get("version"), str):
        sys.exit('pyproject.toml: set `version` under [project], such as "0.1.0"')

    check_syntax()
    dependencies.install(texts(project, "dependencies"), ENVIRONMENT / "lib/site-packages")
    data, pyrit = texts(own, "data"), texts(own, "pyrit")
    (entry / "witwire_entry.py").write_text(
        f"from witwire_sdk._guest.{kind} import {kind.title()}\n"
        f"{kind.title()}.load({version!r}, {data!r}, {pyrit!r})\n",
        encoding="utf-8",
    )
    paths = [word for path in ("src", SDK, SDK / "for_pyrit", entry) for word in ("-p", path)]
    world = ("-d", SDK / "wit", "-w", f"{kind}-plugin")
    arguments = ["--quiet", *world, "componentize", "witwire_entry", *paths, "-o", output]
    built = subprocess.run(
        [sys.executable, "-c", COMPONENTIZE, *map(str, arguments)],
        env={**os.environ, "VIRTUAL_ENV": str(ENVIRONMENT.resolve())},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )
    # The guest explains its own exception between these marks, without the tools' frames.
    _, _, rest = built.stderr.partition("<witwire>")
    print(rest.partition("</witwire>")[0] or built.stderr, end="", file=sys.stderr)
    sys.exit(built.returncode)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        build(sys.argv[1], Path(folder))
