"""What a user's file imports and which data files it names, found without running it."""

import ast
import re
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from os.path import isdir, isfile, realpath
from pathlib import Path
from typing import NamedTuple

RLRUN = Path(__file__).parents[2]
NEVER_LOCAL = sys.stdlib_module_names | {"__main__", __name__.partition(".")[0]}
"""The modules that a user's file of the same name does not hide."""
MODULE_REFERENCE = re.compile(r"(\w+)((?:\.\w+)*):(\w[\w/.-]*)")
"""`module:Name`. The groups are the top-level module, the rest of the module's name, and the name."""


@cache
def _library_folders() -> list[str]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [*folders, *map(realpath, folders)]


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    return "site-packages" in path.parts or any(map(path.is_relative_to, _library_folders()))


def folder_with(name: str, folders: Sequence[Path], root: Path) -> Path | None:
    """Return the first of `folders` in which `import name` finds a user's module, or None.

    As beside a script, a module in `root` hides an installed one. A module in another folder does not, nor
    does a bare folder, such as the `wandb/` that holds that package's logs.
    """
    for folder in () if name in NEVER_LOCAL else folders:
        if spec := PathFinder.find_spec(name, [str(folder)]):
            if spec.origin and folder == root:
                return folder
            places = places_of(name)
            if not any(is_installed(place) or (isfile(place) and not spec.origin) for place in places):
                return folder
    return None


def places_of(name: str) -> list[Path]:
    """Return the file, or else the folders, that Python itself would import under a top-level name."""
    finders = (finder for finder in sys.meta_path if not finder.__module__.startswith(str(__package__)))
    spec = next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)
    return (
        [*map(Path, [spec.origin] if spec.origin else spec.submodule_search_locations or ())] if spec else []
    )


def root_of(file: Path, limits: Collection[Path]) -> Path:
    """Return the folder from which a file's imports count.

    That is the file's own folder, or the one that holds its outermost package. It lies higher where an
    import is found only there, but the search for an absolute import ends at the folders in `limits`.
    """
    root = file.parent
    while not is_installed(file):
        while isfile(root / "__init__.py") and root != RLRUN and _can_be_package(root):
            root = root.parent
        needed = (
            _folder_needed(source, name, level, [file.parent, root], limits)
            for source in python_files(file, root)
            for name, level in _scan(source).imports
        )
        higher = next((folder for folder in needed if folder), None)
        if higher is None:
            break
        root = higher
    return root


def root_holding(root: Path, data: Collection[Path], limits: Collection[Path]) -> Path:
    """Raise a root until it holds the data files too, if that is possible within `limits`."""
    above = root
    while not all(path.is_relative_to(above) for path in data):
        if not (_can_be_package(above) and any(map(above.parent.is_relative_to, limits))):
            return root
        above = above.parent
    return above


def import_folders(file: Path, root: Path) -> list[Path]:
    """Return where a named file's plain imports are looked for: beside it, above its package, in the root."""
    above = (folder for folder in file.parents if folder == root or not isfile(folder / "__init__.py"))
    return [file.parent, next(above, root), root]


def _can_be_package(folder: Path) -> bool:
    """Whether a folder can be imported as a package."""
    return bool(folder.name) and "." not in folder.name


def _folder_needed(
    source: Path, name: str, level: int, folders: list[Path], limits: Collection[Path]
) -> Path | None:
    """Return the folder above the root, which is the last of `folders`, that one import needs."""
    root, top = folders[-1], name.partition(".")[0]
    if level:
        return root.parent if level > len(source.relative_to(root).parts) and _can_be_package(root) else None
    if folder_with(top, folders, root):
        return None
    above = root
    while _can_be_package(above) and any(map(above.parent.is_relative_to, limits)):
        above = above.parent
        if folder_with(top, [above], root):
            return above
    return None


def python_files(file: Path, root: Path) -> list[Path]:
    """Return `file` and the files under `root` that it imports, directly or not, even inside functions."""
    found = [file]
    for source in found:
        packages = [folder / "__init__.py" for folder in source.parents if root in folder.parents]
        imported = [path for each in _scan(source).imports for path in _files_of(*each, source, file, root)]
        found += [path for path in dict.fromkeys(packages + imported) if path not in found and isfile(path)]
    return found


def _files_of(name: str, level: int, source: Path, entry: Path, root: Path) -> Iterator[Path]:
    """Yield the files that one import in `source` may run."""
    if level:
        folder = source.parents[level - 1] if level <= len(source.relative_to(root).parts) else None
    else:
        folder = folder_with(name.partition(".")[0], import_folders(entry, root), root)
    if folder:
        for part in name.split("."):
            folder /= part
            yield from (folder / "__init__.py", folder.with_name(f"{part}.py"))


class _Scan(NamedTuple):
    imports: list[tuple[str, int]]
    """The dotted name of each import, and the number of dots before it."""
    words: set[str]
    """The strings, split at each slash, but for those that spell a file to write."""
    script_words: set[str]
    """The same for the block that only runs when the file is a script."""


def _scan(source: Path) -> _Scan:
    try:
        return _scan_text(source.read_bytes())
    except (SyntaxError, ValueError, OSError, RecursionError):  # Importing the file reports these.
        return _Scan([], set(), set())


@lru_cache(1024)
def _scan_text(text: bytes) -> _Scan:
    found = _Scan([], set(), set())
    module = ast.parse(text)
    in_script = {node for each in module.body if _is_for_scripts(each) for node in ast.walk(each)}
    outputs = {part for node in ast.walk(module) for target in _written_by(node) for part in _parts(target)}
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            found.imports.extend((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)
            found.imports.extend((name, node.level) for name in names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in outputs:
            (found.script_words if node in in_script else found.words).update(node.value.split("/"))
            if match := MODULE_REFERENCE.fullmatch(node.value):  # As an entry point for `gymnasium.register`.
                found.imports.append((match[1] + match[2], 0))
    return found


_SAVERS = re.compile(r"save(fig|txt|z|z_compressed)?|im(save|write)|to_(csv|excel|json|parquet|pickle)")


def _written_by(node: ast.AST) -> list[ast.expr]:
    """Return the expressions that may give the path, if `node` is a call that writes a file."""
    if not isinstance(node, ast.Call):
        return []
    method = node.func if isinstance(node.func, ast.Attribute) else None
    name, owner = (method.attr, [method.value]) if method else (ast.unparse(node.func), [])
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    texts = {each.value for each in given if isinstance(each, ast.Constant)}
    if name in ("write_text", "write_bytes") or (name == "open" and texts & {"w", "wb", "a", "ab"}):
        return owner + given
    return given if _SAVERS.fullmatch(name) else []


def _parts(path: ast.expr) -> list[ast.expr]:
    """Return the operands of an expression such as `HERE / "logs" / "a.csv"`."""
    if isinstance(path, ast.Call) and ast.unparse(path.func) in ("Path", "os.path.join"):
        return [part for each in path.args for part in _parts(each)]
    return [*_parts(path.left), *_parts(path.right)] if isinstance(path, ast.BinOp) else [path]


def loaded_modules(sources: Sequence[Path], root: Path) -> list[Path]:
    """Return the files of the packages that `sources` import from elsewhere, if they are loaded already."""
    tops = {name.partition(".")[0] for each in sources for name, level in _scan(each).imports if not level}
    tops = {name for name in tops if not folder_with(name, import_folders(sources[0], root), root)}
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in tops - NEVER_LOCAL}
    own = {name for name, file in files.items() if not file or not is_installed(Path(file))}
    modules = (module for name, module in list(sys.modules.items()) if name.partition(".")[0] in own)
    return [Path(file) for module in modules if (file := getattr(module, "__file__", None))]


def _is_for_scripts(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If) or statement.orelse:
        return False
    return ast.unparse(statement.test) == "__name__ == '__main__'"


def named_files(sources: Sequence[Path], root: Path, as_scripts: bool = False) -> list[Path]:
    """Return the files under `root` whose path is spelt out in the strings of `sources`, whole or in parts.

    This finds what compiled libraries read, such as a simulator's model, which Python never sees opened.
    """
    words = {word for source in sources for word in _scan(source).words}
    words |= {word for source in sources for word in _scan(source).script_words if as_scripts}
    folders, files = list(dict.fromkeys([root, *(source.parent for source in sources)])), []
    for folder in folders:
        with suppress(OSError):
            for path in sorted(path for path in folder.iterdir() if path.name in words):
                if isdir(path) and not path.is_symlink() and path not in folders:
                    folders.append(path)
                elif isfile(path) and path.suffix and path.stat().st_size:
                    files.append(path)
    return files
