"""Listing the files of a source."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from docembed.errors import DocembedError, SettingError
from docembed.io.document import MAX_NESTING, ReadOptions, escape_surrogates
from docembed.io.gitignore import IgnoreRules
from docembed.io.report import ReadReport, SkipReason
from docembed.io.secrets import is_secret_file_name
from docembed.utils.paths import is_absent


class SourceFile(NamedTuple):
    path: Path
    id: str
    in_directory: bool  # False for a file that was named as a source
    status: os.stat_result

    def absolute(self) -> SourceFile:
        return self._replace(path=self.path.absolute())


def absolute(path: Path) -> Path:
    """Make `path` absolute without resolving links, since ids start with the name that the user typed."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def check_exists(source: Path) -> os.stat_result:
    """Raise `DocembedError` if `source` is absent, and `OSError` if it is inaccessible."""
    if is_absent(source):
        raise DocembedError(f"There is no file or directory {source}. Check the path.")
    return source.stat()


def list_files(source: Path, options: ReadOptions, report: ReadReport, name: str = "") -> list[SourceFile]:
    """Return the files below a directory in a fixed order, or the file `source`. Ids start with `name`."""
    name = name or escape_surrogates(absolute(source).name)
    walker = _DirectoryWalker(name, options, report)
    if not stat.S_ISDIR((status := check_exists(source)).st_mode):
        return [SourceFile(source, name, False, status)]
    return list(walker.iter_files(source, "", IgnoreRules.load(source)))


class _DirectoryWalker:
    def __init__(self, name: str, options: ReadOptions, report: ReadReport) -> None:
        self._name, self._report = name, report
        self._include = _compile_patterns("--include", options.include)
        self._exclude = _compile_patterns("--exclude", options.exclude)

    def iter_files(self, directory: Path, prefix: str, rules: IgnoreRules) -> Iterator[SourceFile]:
        """`prefix` is the path of `directory` from the source, with a trailing "/"."""
        with os.scandir(directory) as scan:
            entries = {entry.name: entry for entry in scan}
        rules = rules.read_files(directory, entries)
        for name, entry in sorted(entries.items()):
            try:
                is_directory = entry.is_dir(follow_symlinks=False)
                relative_path = prefix + name + "/" * is_directory
                file_id = f"{self._name}/{escape_surrogates(relative_path)}"
                if reason := self._find_skip_reason(entry, relative_path, rules):
                    self._report.skip_file(file_id, reason)
                elif not is_directory:
                    yield SourceFile(Path(entry), file_id, True, entry.stat())
                elif prefix.count("/") < MAX_NESTING:
                    yield from self.iter_files(Path(entry), relative_path, rules.enter(name))
                else:
                    self._report.problems.append(
                        f"{entry.path}: deeper than the limit of {MAX_NESTING} directories"
                    )
            except OSError as error:
                self._report.problems.append(f"{error.filename or entry.path}: {error.strerror}")
                self._report.unlisted_ids.append(f"{self._name}/{escape_surrogates(prefix + name)}")

    def _find_skip_reason(
        self, entry: os.DirEntry[str], relative_path: str, rules: IgnoreRules
    ) -> SkipReason | None:
        if entry.name.startswith((".", "~$")):  # "~$" marks the lock files of Word and Excel
            return SkipReason.HIDDEN
        if entry.is_symlink():  # it could form a cycle, or point to private data
            return SkipReason.SYMBOLIC_LINK
        if not entry.is_dir() and not entry.is_file():
            return SkipReason.NOT_A_FILE
        if rules.is_ignored(entry.name, entry.is_dir()):
            return SkipReason.GITIGNORED
        if self._exclude and self._exclude.match_file(relative_path.lower()):
            return SkipReason.EXCLUDED
        if entry.is_dir():
            return None
        if self._include and not self._include.match_file(relative_path.lower()):
            return SkipReason.NOT_INCLUDED
        return SkipReason.CREDENTIALS if is_secret_file_name(entry.name) else None


def _compile_patterns(option: str, patterns: Iterable[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(map(str.lower, patterns))
    except (ValueError, re.error) as error:
        raise SettingError(
            f"Invalid {option} pattern: {error}. Write patterns as in .gitignore, such as '*.pdf'."
        ) from None
