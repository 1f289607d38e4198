"""Makes a plugin's folder from PyRIT classes, without running their code.

`witwire plugin import` runs `sdk/import_pyrit.py FOLDER REQUEST` with the user's own Python, whose
packages say what an import stands for. REQUEST is JSON, with `classes` and `packages`.
"""

import ast
import importlib
import json
import re
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from dependencies import name_of

BASES = {
    "PromptTarget": "target",
    "Converter": "converter",
    "WordLevelConverter": "converter",
    "MessageListNormalizer": "normalizer",
    "MessageStringNormalizer": "normalizer",
}
# Any other package is taken only if it is installed or named, since a guess could be a stranger's.
KNOWN = {name: name for name in ("anthropic", "httpx", "httpx2", "jinja2", "openai", "requests")}
KNOWN |= {"pydantic": "pydantic", "yaml": "pyyaml"}
NEEDED_BY = {"SeedPrompt": ("jinja2", "pyyaml"), "net_utility": ("httpx",)}
DATA_SUFFIXES = {".csv", ".j2", ".jinja", ".json", ".md", ".txt", ".yaml", ".yml"}
CREDENTIAL = re.compile(rb"""(?i)(key|password|secret|token)["']?\s*[:=]|\A\s*[\w.-]{20,}\s*\Z""")
Import = ast.Import | ast.ImportFrom


class Source:
    """A file, and its place among modules."""

    def __init__(self, path: Path) -> None:
        self.shown, self.path = path, path.resolve()
        self.root = self.path.parent
        while (self.root / "__init__.py").is_file():
            self.root = self.root.parent
        parts = self.path.relative_to(self.root).with_suffix("").parts
        self.package, self.module = parts[:-1], ".".join(parts).removesuffix(".__init__")
        try:
            self.tree = ast.parse(path.read_bytes(), str(path))
        except OSError as error:
            sys.exit(f"cannot read {path}: {error.strerror}")
        except SyntaxError as error:
            sys.exit(f"{path}:{error.lineno}: {error.msg}\n    {(error.text or '').strip()}")
        if parts[0] in sys.stdlib_module_names:
            sys.exit(f"{path}: Python has a module named {parts[0]} too; rename yours")

    def imports(self, node: ast.AST, is_late: bool = False) -> Iterator[tuple[Import, bool]]:
        """Each with whether it may never run, as in a function or a `try`."""
        if isinstance(node, Import):
            yield node, is_late
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.If) and any(
            word in ast.unparse(node.test) for word in ("TYPE_CHECKING", "__main__")
        ):
            children = list(node.orelse)
        is_late |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Try)
        for child in children:
            yield from self.imports(child, is_late)

    def sibling(self, module: str) -> Path | None:
        """The file of a module in the same tree, unless the SDK has that module's job."""
        is_converter = module.startswith("pyrit.converter.") and not module.endswith(".converter")
        if module.split(".")[0] == "pyrit" and not is_converter:
            return None
        is_installed = self.root.name in ("site-packages", "dist-packages")
        if is_installed and module.split(".")[0] != self.module.split(".")[0]:
            return None
        stem = self.root.joinpath(*module.split("."))
        files = [stem.with_suffix(".py")] + ([] if is_converter else [stem / "__init__.py"])
        return next(filter(Path.is_file, files), None)


class Project:
    def __init__(self, folder: Path, packages: list[str]) -> None:
        self.src, self.named = folder / "src", packages
        self.sources: dict[str, Source] = {}
        self.packages: set[str] = set()
        self.data: set[str] = set()
        self.problems: list[str] = []

    def add(self, source: Source) -> Source:
        if known := self.sources.get(source.module):
            if known.path != source.path:
                sys.exit(f"{known.shown} and {source.shown} are both `{source.module}`; rename one")
            return known
        self.sources[source.module] = source
        self.copy(source, source.path)
        if source.package and (parent := source.sibling(".".join(source.package))):
            self.add(Source(parent))
        for node, is_late in source.imports(source.tree):
            for module, name in _imported(node, source):
                problem, place = self.follow(source, module, name), f"{source.shown}:{node.lineno}"
                if problem and is_late:
                    _note(f"{place}: if this line runs, {problem}")
                elif problem:
                    self.problems.append(f"{place}: {problem}")
        for constant in ast.walk(source.tree):
            if isinstance(constant, ast.Constant) and isinstance(constant.value, str):
                self.add_data(source, constant.value)
        return source

    def copy(self, source: Source, path: Path) -> str:
        relative = path.relative_to(source.root)
        (self.src / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, self.src / relative)
        return relative.as_posix()

    def add_data(self, source: Source, name: str) -> None:
        """Takes along a data file that the code names, if it lies beside the code or below."""
        if Path(name).suffix in DATA_SUFFIXES and len(name) < 200 and name.isprintable():
            path = (source.path.parent / name).resolve()
            if not path.is_file() or not path.is_relative_to(source.path.parent):
                return
            if CREDENTIAL.search(path.read_bytes()):
                _note(f"{source.shown} names {name}, which is left out, as it may hold a secret")
            else:
                self.data.add(self.copy(source, path))
                _note(f"{source.shown} names {name}, so the component holds that file")

    def follow(self, source: Source, module: str, name: str | None) -> str | None:
        """Takes along what an import needs, or says why it cannot."""
        top = module.split(".")[0]
        self.packages.update(*(NEEDED_BY.get(it, ()) for it in (name or "", *module.split("."))))
        files = [source.sibling(it) for it in (module, f"{module}.{name}")]
        for file in filter(None, files):
            self.add(Source(file))
        if any(files) or top in sys.stdlib_module_names or top == "witwire_sdk":
            return None
        if top == "pyrit":
            return self.from_stand_in(source, module, name)
        if top in KNOWN:
            self.packages.add(KNOWN[top])
        elif installed := _distribution_of(top, source.root):
            self.packages.add(installed)
        elif not self.named:
            return f"the package for `{top}` is not installed; name it with --with PACKAGE"
        return None

    def from_stand_in(self, source: Source, module: str, name: str | None) -> str | None:
        try:
            found = importlib.import_module(module)
            if name not in (None, "*") and not hasattr(found, name or ""):
                importlib.import_module(f"{module}.{name}")
        except ImportError:
            lacking = ".".join(filter(None, [module, name]))
            return f"a plugin's `pyrit` has no {lacking}; move what uses it to another file"
        if name == "CONVERTER_SEED_PROMPT_PATH":
            templates = list((source.root / "pyrit/datasets/converters").rglob("*.yaml"))
            self.data.update(self.copy(source, path) for path in templates)
            return None if templates else f"{name} is only for a file in PyRIT's own tree"
        return None

    def lineage(self, node: ast.ClassDef) -> Iterator[ast.ClassDef | str]:
        """The class and its bases, nearest first: by definition, or by name if they have none."""
        yield node
        for base in node.bases:
            name = ast.unparse(base).partition("[")[0].rpartition(".")[2]
            defined = [_classes(source).get(name) for source in self.sources.values()]
            parent = next((it for it in defined if it and it is not node), None)
            yield from self.lineage(parent) if parent and name not in BASES else [name]

    def kind_of(self, node: ast.ClassDef) -> str | None:
        return next((BASES[it] for it in self.lineage(node) if it in BASES), None)


def _imported(node: Import, source: Source) -> list[tuple[str, str | None]]:
    if isinstance(node, ast.Import):
        return [(alias.name, None) for alias in node.names]
    base = source.package[: len(source.package) - node.level + 1] if node.level else ()
    module = ".".join(filter(None, [*base, node.module]))
    return [(module, alias.name) for alias in node.names]


def _distribution_of(top: str, root: Path) -> str | None:
    for package in metadata.distributions(path=[*sys.path, str(root)]):
        if any(file.parts[0].removesuffix(".py") == top for file in package.files or ()):
            return f"{package.name}=={package.version}"
    return None


def _classes(source: Source) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in source.tree.body if isinstance(node, ast.ClassDef)}


def _is_for_use(node: ast.ClassDef) -> bool:
    return not node.name.startswith("_") and "abstractmethod" not in ast.unparse(node)


def _note_state(source: Source, node: ast.ClassDef, kind: str) -> None:
    methods = [it for it in node.body if isinstance(it, ast.AsyncFunctionDef)]
    for part in (part for method in methods for part in ast.walk(method)):
        if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
            lasts = "each conversation has its own" if kind == "target" else "each call starts anew"
            if (name := ast.unparse(part)).startswith("self."):
                return _note(f"{source.shown}:{part.lineno}: `{name}` changes, and {lasts}")
    return None


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def main(folder: Path, classes: list[tuple[str, str | None]], packages: list[str]) -> None:
    project, kinds = Project(folder, packages), {}
    for path, wanted in classes:
        source = project.add(Source(Path(path)))
        if project.problems:
            continue
        found = {name: it for name, it in _classes(source).items() if project.kind_of(it)}
        chosen = [it for it in found.values() if (it.name == wanted if wanted else _is_for_use(it))]
        if not chosen:
            sys.exit(
                f"{path} has no class {wanted or 'to import'}; it must stand at the top level, and "
                f"derive from {', '.join(BASES)}. These do: {', '.join(found) or 'none'}"
            )
        for node in chosen:
            kind = kinds[f"{source.module}:{node.name}"] = project.kind_of(node) or ""
            _note_state(source, node, kind)
    if project.problems:
        sys.exit("\n".join(project.problems))
    if len(set(kinds.values())) > 1:
        listed = ", ".join(f"{name} is a {kind}" for name, kind in kinds.items())
        sys.exit(f"a component holds one kind of plugin, but {listed}; choose as FILE.py:CLASS")

    named = set(map(name_of, packages))
    needed = packages + sorted(it for it in project.packages if name_of(it) not in named)
    own = {"kind": next(iter(kinds.values())), "pyrit": list(kinds), "data": sorted(project.data)}
    lines = ["[project]", 'version = "0.1.0"', f"dependencies = {json.dumps(needed)}"]
    lines += ["[tool.witwire]", *(f"{key} = {json.dumps(value)}" for key, value in own.items())]
    (folder / "pyproject.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).with_name("for_pyrit")))
    main(Path(sys.argv[1]), **json.loads(sys.argv[2]))
