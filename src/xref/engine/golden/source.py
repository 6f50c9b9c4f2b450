"""What a script's syntax tree tells. Nothing here executes it."""

import ast
import os
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from xref.base.backports import no_warnings

_SOCKET, _PROGRAM = "opens sockets", "starts programs"
_RISKY = {
    _SOCKET: re.compile(
        r"(_?socket|socketserver|ssl|ftplib|smtplib|telnetlib|xmlrpc|requests|httpx|urllib3|aiohttp"
        r"|paramiko|grpc|zmq|urllib\.request|http\.(client|server)"
        r"|asyncio\.(open_connection|start_server))(\..*)?"
    ),
    _PROGRAM: re.compile(
        r"(subprocess|multiprocessing|pty|pexpect|webbrowser|asyncio\.create_subprocess_\w+"
        r"|concurrent\.futures\.ProcessPoolExecutor|torch\.utils\.cpp_extension"
        r"|(os|posix)\.(system|popen|fork|forkpty|exec[lv]\w*|spawn[lv]\w*|posix_spawnp?))(\..*)?"
    ),
}
_GRAPH_MODE = ("disable_eager_execution", "disable_v2_behavior")


@dataclass(frozen=True)
class Hazard:
    file: Path
    line: int
    what: str  # completes "it ..."


class Source:
    """Raises OSError, SyntaxError or ValueError if the file cannot be read as Python."""

    def __init__(self, file: Path) -> None:
        self.file = file
        with tokenize.open(file) as stream, no_warnings():
            self.text = stream.read()
            try:
                self.tree = ast.parse(self.text, str(file))
            except (RecursionError, MemoryError):
                raise ValueError("it is nested too deeply") from None

    def assigned(self, name: str) -> ast.expr | None:
        """What the module last assigns to a name."""
        return _assigned(self.tree.body, name)

    @cached_property
    def functions(self) -> dict[str, ast.FunctionDef]:
        return {node.name: node for node in self.tree.body if isinstance(node, ast.FunctionDef)}

    @cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        return {node.name: node for node in self.tree.body if isinstance(node, ast.ClassDef)}

    def line_of(self, name: str) -> int | None:
        """Where `function` or `Class.member` is defined or assigned."""
        owner, _, member = name.rpartition(".")
        body = self.classes[owner].body if owner in self.classes else self.tree.body
        named = [node for node in body if getattr(node, "name", None) == member]
        node = named[-1] if named else _assigned(body, member)
        return node.lineno if node else None

    def line_naming(self, name: str) -> int | None:
        """Where `function`, or the class of `Class.member`, is registered by its name."""
        owner = name.partition(".")[0]
        strings = (node for node in ast.walk(self.tree) if isinstance(node, ast.Constant))
        return next((node.lineno for node in strings if node.value == owner), None)

    def line(self, number: int | None) -> str:
        lines = self.text.split("\n")
        return lines[number - 1].strip() if number and number <= len(lines) else ""

    @cached_property
    def imports(self) -> list[tuple[str, int]]:
        """Each dotted name that is imported anywhere, with its line."""
        return list(_imports(ast.walk(self.tree)))

    @cached_property
    def libraries(self) -> set[str]:
        """The top-level packages that it imports, other than as a fallback."""
        handlers = (node for node in ast.walk(self.tree) if isinstance(node, ast.ExceptHandler))
        fallbacks = {entry for handler in handlers for entry in _imports(ast.walk(handler))}
        named = (word.partition(".")[0] for word in self._goldens_by_name())
        imported = {name.partition(".")[0] for name, _ in set(self.imports) - fallbacks}
        return imported | {"tensorflow" if name == "tf" else name for name in named}

    def _goldens_by_name(self) -> Iterator[str]:
        for owner in self.classes.values():
            if isinstance(name := getattr(_assigned(owner.body, "golden"), "value", None), str):
                yield name

    @cached_property
    def words(self) -> set[str]:
        """The names and short strings in its code; comments and prose do not count."""
        return _words(ast.walk(self.tree))

    @cached_property
    def words_outside_tables(self) -> set[str]:
        """Less those in a table of tolerances, which may name a dtype that it never meets."""
        tables = [
            node
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Dict | ast.DictComp) and "standard" in _words(ast.walk(node))
        ]
        inside = {id(node) for table in tables for node in ast.walk(table)}
        return _words(node for node in ast.walk(self.tree) if id(node) not in inside)

    @property
    def switches_to_graph_mode(self) -> bool:
        return not self.words.isdisjoint(_GRAPH_MODE)

    @property
    def edits_import_path(self) -> bool:
        return any(name == "sys.path" for name, _ in self._dotted_names)

    @cached_property
    def modules(self) -> set[str]:
        """Each part of the names that it imports, and the file that makes a package."""
        return {"__init__", *(part for name, _ in self.imports for part in name.split("."))}

    @property
    def named_folders(self) -> list[Path]:
        """The folders that its strings lead to from its own."""
        paths = (self.file.parent / word for word in self.words if word.startswith("../"))
        return [path for path in paths if os.path.isdir(path)]

    @cached_property
    def numbers(self) -> set[float]:
        constants = (node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, int | float)}

    def hazard(self) -> Hazard | None:
        """The first sign that it opens sockets or starts programs."""
        for name, line in sorted([*self.imports, *self._dotted_names], key=lambda use: use[1]):
            for what, pattern in _RISKY.items():
                if pattern.fullmatch(name):
                    return Hazard(self.file, line, f"{what} ({name})")
        return None

    @cached_property
    def _dotted_names(self) -> list[tuple[str, int]]:
        """The members of imported modules that it uses, under the modules' real names."""
        real: dict[str, str] = {}
        for node in ast.walk(self.tree):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom):
                    real[alias.asname or alias.name] = f"{node.module}.{alias.name}"
                else:
                    package = alias.name.partition(".")[0]
                    real[alias.asname or package] = alias.name if alias.asname else package
        uses = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Attribute):
                first, _, rest = _dotted(node).partition(".")
                uses += [(f"{real[first]}.{rest}", node.lineno)] if first in real else []
        return uses


def _words(nodes: Iterator[ast.AST]) -> set[str]:
    fields = (getattr(node, f, None) for node in nodes for f in ("id", "attr", "name", "value"))
    return {word for word in fields if isinstance(word, str) and " " not in word}


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def _assigned(body: list[ast.stmt], name: str) -> ast.expr | None:
    for node in reversed(body):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                return node.value
    return None


def _imports(nodes: Iterator[ast.AST]) -> Iterator[tuple[str, int]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from ((package + alias.name, node.lineno) for alias in node.names)
        elif isinstance(node, ast.Call) and node.args:
            by_name = _dotted(node.func).endswith(("__import__", "import_module"))
            if by_name and isinstance(name := getattr(node.args[0], "value", None), str):
                yield name, node.lineno
