"""The index directory: locating the database file, and keeping it private."""

from pathlib import Path

from docembed.errors import DocembedError

FILE_NAME = "docembed-index.sqlite"
MAP_CACHE_NAME = f"{FILE_NAME}.map"
_IGNORE_PATTERN = f"/{FILE_NAME}*".encode()


def contains_index(directory: Path) -> bool:
    """Raises an error if that cannot be determined, so that no caller proceeds to another index."""
    try:
        if directory.is_symlink() and not directory.exists():
            raise DocembedError(
                f"The index {directory} is a link to an unavailable path. Restore its target."
            )
        return (directory / FILE_NAME).stat().st_size > 0  # a failed first build leaves an empty file
    except FileNotFoundError, NotADirectoryError:
        return False
    except OSError as error:
        raise DocembedError(
            f"Cannot use the index {directory}: {error.strerror}. Check its permissions."
        ) from None


def create_no_index_error(directory: Path) -> DocembedError:
    return DocembedError(f"There is no index in {directory}. Create one with `docembed index SOURCE`.")


def create_database_file(directory: Path) -> None:
    """An index contains private text, so only its owner can read it."""
    if directory.exists() and not directory.is_dir():
        raise DocembedError(f"{directory} is a file, but an index is a directory. Choose another name.")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    ignore_in_git(directory)
    if not (directory / FILE_NAME).exists():  # closing an existing file would release this process's locks
        (directory / FILE_NAME).touch(mode=0o600)


def ignore_in_git(directory: Path) -> None:
    """In a directory that has other files, only those of the index are ignored."""
    path = directory / ".gitignore"
    if not path.exists():
        path.write_bytes(_IGNORE_PATTERN + b"\n/.gitignore\n" if any(directory.iterdir()) else b"*\n")
    elif (content := path.read_bytes()).split() != [b"*"] and _IGNORE_PATTERN not in content.splitlines():
        with path.open("ab") as file:
            file.write((b"\n" if content[-1:] not in b"\n" else b"") + _IGNORE_PATTERN + b"\n")
