"""The code that decides what a run learns: the user's own files, and the package's. None of it is run to find out."""

import ast
import contextlib
import functools
import importlib.util
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from crespjax import auxiliary
from crespjax.agent import augmentations
from crespjax.datasets.contents import digest, file_digest
from crespjax.settings.extensions import GYM, file_of, is_own
from crespjax.settings.loading import lookup
from crespjax.settings.schema import EXTENSIONS

Code = dict[str, dict[str, str]]  # Digests by file name, under "crespjax" and under each setting that names own code.

PACKAGE = Path(__file__).parent.parent
ACTING = (
    *("networks/", "fast/", "agent/wiring", "streams", "training/actors", "training/evaluation"),
    *("envs/suite/", "envs/own", "envs/adapters", "envs/stacks"),
)
LEARNING = (
    *ACTING,
    *("agent/", "auxiliary/", "losses/", "replay/", "settings/schedule"),
    *("training/collector", "training/group", "training/loop"),
)
MODELS = (".xml", ".mjcf", ".urdf")  # Files that count as code where code beside them names them.


def is_library(path: Path) -> bool:
    """Whether the file is Python's own, or of an installed package."""
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )


def read_code(config: ConfigDict) -> Code:
    """Only files that this config's run imports count, so that work on another method disturbs nothing."""
    shipped = (augmentations.SHIPPED.get(config.augment.strong), auxiliary.SHIPPED.get(config.auxiliary.objective))
    modules = ["crespjax.training.loop", f"crespjax.envs.{'own' if is_own(config.env.task) else 'suite.scenes'}"]
    modules += [name.partition(":")[0] for name in shipped if name]
    used = _with_imports([file for module in modules for file in _module_files(module, PACKAGE.parent)])
    code = {}
    for key in EXTENSIONS:
        place, _, attribute = (name := lookup(config, key).removeprefix(GYM)).rpartition(":")
        if place == "__main__":
            code[key] = {attribute: _defined_in_main(attribute)}
        elif place:
            file = file_of(name)
            start = [path for path in ([file] if file else _module_files(place, PACKAGE.parent)) if path.is_file()]
            found = _with_imports(start)
            used |= found
            code[key] = {str(path): _digest(path) for path in sorted(found) if PACKAGE not in path.parents}
    names = {path.relative_to(PACKAGE).as_posix(): path for path in sorted(used) if PACKAGE in path.parents}
    learning = {name: path for name, path in names.items() if name.startswith(LEARNING) and path.stem != "__init__"}
    return code | {"crespjax": {name: _digest(path) for name, path in learning.items()}}


def summary(files: dict[str, str]) -> str:
    """One digest, which does not depend on the files' names."""
    return digest(sorted(files.values()))


def _with_imports(start: list[Path]) -> set[Path]:
    """Those files, and all that they import but other people's installed libraries."""
    found, waiting = set(), list(start)
    homes = [PACKAGE, *(path.parent for path in start if (path.parent / "__init__.py").exists())]
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            for other in _imported(path, start[0].parent) if path.suffix == ".py" else ():
                if any(home in other.parents for home in homes) or not (is_library(other) or PACKAGE in path.parents):
                    waiting.append(other)
    return found


def _imported(path: Path, beside: Path) -> Iterator[Path]:
    imports, models, _ = _analysed(path.read_bytes())
    for level, module in imports:
        yield from _files_below(path.parents[level - 1], module.split(".")) if level else _module_files(module, beside)
    for name in models:
        yield from (folder / name for folder in (path.parent, Path.cwd()) if (folder / name).is_file())


def _module_files(module: str, beside: Path) -> list[Path]:
    """The files that importing a module runs. A user's file finds those beside it first."""
    top, *rest = module.split(".")
    if top == "crespjax":
        return _files_below(PACKAGE, rest)
    if top in sys.stdlib_module_names:
        return []
    if near := _files_below(beside, [top, *rest]):
        return near
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            places = [*(spec.submodule_search_locations or [spec.origin or ""])]
            return [file for place in places for file in _files_below(Path(place).resolve().parent, [top, *rest])]
    return []


def _files_below(folder: Path, parts: Iterable[str]) -> list[Path]:
    candidates = []
    for part in filter(None, parts):
        folder /= part
        candidates += [folder / "__init__.py", folder.with_name(f"{part}.py")]
    return [path for path in candidates if path.is_file()]


def _digest(path: Path) -> str:
    return _analysed(path.read_bytes())[2] if path.suffix == ".py" else digest([file_digest(path)])


def _defined_in_main(attribute: str) -> str:
    """In a script or a notebook, only the definition's own functions count: the rest is the experiment's driver."""
    definition, sources = getattr(sys.modules["__main__"], attribute, None), []
    members: Iterable[Any] = vars(definition).values() if isinstance(definition, type) else [definition]
    for member in members:
        with contextlib.suppress(OSError, TypeError):  # Generated methods have no source.
            sources.append(_analysed(textwrap.dedent(inspect.getsource(member)).encode())[2])
    return digest(sources)


@functools.cache
def _analysed(source: bytes) -> tuple[list[tuple[int, str]], list[str], str]:
    """A file's imports with their levels, the model files that it names, and its digest."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # Importing it gives the better message.
        return [], [], digest([source])
    tree.body = [node for node in tree.body if not _is_driver(node)]
    imports, models = [], []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.level, f"{node.module or ''}.{alias.name}") for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.endswith(MODELS):
            models += [node.value] * (len(node.value) < 256)
    return list(dict.fromkeys(imports)), models, digest(_meaning(tree))


def _is_driver(node: ast.stmt) -> bool:
    """A file may also hold a config, or be a script. Those parts show in the settings."""
    is_guard = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    return is_guard or (isinstance(node, ast.FunctionDef) and node.name == "get_config")


def _meaning(node: object) -> Iterator[object]:
    """The syntax tree without layout, comments or docstrings. Unlike `ast.dump`, it is the same on every Python."""
    if isinstance(node, list):
        for each in node:
            is_docstring = isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)
            if not is_docstring:
                yield from _meaning(each)
    elif isinstance(node, ast.Constant):
        yield ascii(node.value)
    elif isinstance(node, ast.AST):
        yield type(node).__name__
        for name, value in ast.iter_fields(node):
            if parts := [] if value is None else list(_meaning(value)):
                yield from (name, len(parts), *parts)
    else:
        yield node
