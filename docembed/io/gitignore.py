"""Which files git ignores. Dulwich matches the patterns, and reads git's configuration and index."""

import codecs
import io
import os
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from dulwich.ignore import Pattern


class _Repository:
    """The ignore settings and the tracked paths of a work tree."""

    def __init__(self, root: Path) -> None:
        from dulwich.config import StackedConfig
        from dulwich.errors import NotGitRepository
        from dulwich.ignore import default_user_ignore_filter_path
        from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

        git_directory, self._index_path = root / ".git", root / ".git" / "index"
        try:
            with Repo(root) as repository:
                config = repository.get_config_stack()
                git_directory, self._index_path = Path(repository.commondir()), Path(repository.index_path())
        except NotGitRepository, UnsupportedExtension, UnsupportedVersion, ValueError:
            config = StackedConfig.default()
        self.ignore_case = bool(config.get_boolean(b"core", b"ignorecase", False))
        user_file = root / Path(default_user_ignore_filter_path(config)).expanduser()
        self.exclude_files = [user_file, git_directory / "info" / "exclude"]

    @cached_property
    def tracked_paths(self) -> set[str]:
        """Tracked files and their directories. Ignore rules do not apply to them."""
        from dulwich.index import Index

        try:
            files = set(map(os.fsdecode, Index(self._index_path)))
        except OSError:
            raise
        except Exception:  # an index format that Dulwich cannot parse; the ignore rules still apply
            return set()
        directories = {PurePosixPath(name) for name in {file.rpartition("/")[0] for file in files}}
        return files | {str(path) for directory in directories for path in (directory, *directory.parents)}


@dataclass(frozen=True)
class IgnoreRules:
    """The rules in effect in one directory.

    Dulwich's `IgnoreFilterManager` is not used: it lets a nested `**` match the directory of its own file.
    """

    prefix: str = ""  # this directory's path from the root, with a trailing "/"
    patterns: tuple[tuple[int, Pattern], ...] = ()  # by falling precedence, with their file's prefix length
    repository: _Repository | None = None
    is_directory_ignored: bool = False

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Return the rules inherited within the repository, except those that hide `directory`."""
        ancestors = list(directory.resolve().parents)
        depth = next((n for n, path in enumerate(ancestors, 1) if os.path.lexists(path / ".git")), 0)
        rules = cls()
        for path, name in zip(reversed(ancestors[:depth]), directory.resolve().parts[-depth:], strict=False):
            names = [".gitignore", *[".git"] * (not rules.repository)]
            rules = rules.read_files(path, names)
            while (rule := rules._find_rule(name, True)) and rule[1].is_exclude:
                rules = replace(rules, patterns=tuple(other for other in rules.patterns if other is not rule))
            rules = rules.enter(name)
        return rules

    def read_files(self, directory: Path, names: Container[str]) -> Self:
        """Add the rules of `directory`, whose entries are `names`. A repository root resets the rules."""
        rules, paths = self, [directory / ".gitignore"] * (".gitignore" in names)
        if ".git" in names:
            rules = type(self)(repository=(repository := _Repository(directory)))
            paths = repository.exclude_files + paths
        ignore_case = bool(rules.repository and rules.repository.ignore_case)
        added = [
            (len(rules.prefix), pattern) for path in paths for pattern in _read_patterns(path, ignore_case)
        ]
        return replace(rules, patterns=(*reversed(added), *rules.patterns))

    def enter(self, name: str) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}/", is_directory_ignored=self._match(name, True))

    def is_ignored(self, name: str, is_directory: bool) -> bool:
        return self._match(name, is_directory) and not (
            self.repository and self.prefix + name in self.repository.tracked_paths
        )

    def _match(self, name: str, is_directory: bool) -> bool:
        if self.is_directory_ignored:
            return True
        rule = self._find_rule(name, is_directory)
        return rule is not None and rule[1].is_exclude

    def _find_rule(self, name: str, is_directory: bool) -> tuple[int, Pattern] | None:
        path = self.prefix + name
        return next(
            (rule for rule in self.patterns if rule[1].matches(os.fsencode(path[rule[0] :]), is_directory)),
            None,
        )


def _read_patterns(path: Path, ignore_case: bool) -> list[Pattern]:
    """An unreadable file raises `OSError`: without its rules, private files would be read."""
    from dulwich.ignore import Pattern, read_ignore_patterns
    from dulwich.wildmatch import MalformedPattern

    patterns = []
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        for line in read_ignore_patterns(io.BytesIO(path.read_bytes().removeprefix(codecs.BOM_UTF8))):
            with suppress(MalformedPattern, re.error):  # git also ignores a malformed pattern
                patterns.append(Pattern(line, ignore_case))
    return patterns
