"""Installs a plugin's packages for the guest, which can run no native code."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

# The Python inside the component, which componentize-py's version decides.
GUEST_PYTHON = "3.14"
# Some packages have wheels only for platforms, though they run without their native part.
PLATFORMS = ("any", "manylinux2014_x86_64", "manylinux_2_28_x86_64", "manylinux_2_34_x86_64")
OPTIONAL_NATIVE_PART = {"charset-normalizer", "markupsafe", "pydantic", "pyyaml"}
STAND_INS = {"jiter"}
PYDANTIC_2 = re.compile(r"pydantic\s*(\[.*\])?\s*(>=?|==|~=)\s*[2-9]", re.IGNORECASE)
NATIVE_FILE = re.compile(r"\.(so(\.\d+)*|pyd|dylib)$")


def name_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def install(requirements: Sequence[str], folder: Path) -> None:
    """Fills `folder`, unless it holds just these already."""
    stamp, wanted = folder / ".witwire-installed", json.dumps(requirements)
    if stamp.is_file() and stamp.read_text(encoding="utf-8") == wanted:
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if requirements:
        _refuse_known(requirements)
        # Its version 2 is mostly native, and the vendors' packages take either.
        (constraints := folder / ".constraints").write_text("pydantic<2\n", encoding="utf-8")
        if not _pip(folder, PLATFORMS, "--constraint", str(constraints), *requirements):
            sys.exit(
                "cannot install the dependencies; pip's reason is above. Each needs a wheel for "
                f"Python {GUEST_PYTHON}, and none may need pydantic 2, which is native code"
            )
        _remove_native_code(folder)
    stamp.write_text(wanted, encoding="utf-8")


def _refuse_known(requirements: Sequence[str]) -> None:
    for requirement in requirements:
        if name_of(requirement) == "pyrit":
            sys.exit("remove the dependency pyrit: a plugin gets a small `pyrit` from the SDK")
        if PYDANTIC_2.match(requirement.strip()):
            sys.exit(
                f"the dependency {requirement} needs pydantic-core, which is native code that "
                "cannot run in a plugin; use pydantic<2 or dataclasses"
            )


def _pip(folder: Path, platforms: Sequence[str], *arguments: str, is_quiet: bool = False) -> bool:
    options = ["--quiet", "--no-compile", "--only-binary=:all:", "--disable-pip-version-check"]
    options += [f"--python-version={GUEST_PYTHON}", *(f"--platform={name}" for name in platforms)]
    command = [sys.executable, "-m", "pip", "install", "--target", str(folder), *options]
    return subprocess.run([*command, *arguments], capture_output=is_quiet).returncode == 0


def _remove_native_code(folder: Path) -> None:
    installed = list(metadata.distributions(path=[str(folder)]))
    needs = {
        package.name: {name_of(line) for line in package.requires or () if "extra ==" not in line}
        for package in installed
    }
    problems = []
    for package, name, version in [(it, name_of(it.name), it.version) for it in installed]:
        native = [file for file in package.files or () if NATIVE_FILE.search(file.name)]
        for file in native:
            Path(file.locate()).unlink(missing_ok=True)
        if not native or name in OPTIONAL_NATIVE_PART | STAND_INS:
            continue
        pure = "--upgrade", "--no-deps", f"{name}=={version}"
        if not _pip(folder, ["any"], *pure, is_quiet=True):
            users = ", ".join(sorted(user for user, needed in needs.items() if name in needed))
            problems.append(f"{name} {version}" + (f" (needed by {users})" if users else ""))
    if problems:
        sys.exit(
            f"native code cannot run in a plugin, and these have some: {'; '.join(problems)}. "
            "Use a pure-Python package in the place of each, or write the plugin in Rust"
        )
