"""File system checks that distinguish absence from errors."""

from pathlib import Path


def is_absent(path: Path) -> bool:
    """Whether `path` provably does not exist. `Path.exists` also returns False on a permission error."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return True
    except OSError:
        pass  # the caller's next access raises it
    return False
