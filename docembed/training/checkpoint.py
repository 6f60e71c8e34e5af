"""The state of a training run in a file, from which an interrupted run resumes.

It is a ZIP archive, since that has checksums and streams arrays that are larger than memory.
"""

import json
import time
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from docembed.errors import DECODE_ERRORS, DocembedError
from docembed.utils.atomic_write import StrPath, check_writable, write_atomically

_HEADER_NAME = "docembed-checkpoint.json"
_MAX_INTERVAL_SECONDS = 60.0
_WORK_TO_SAVE_RATIO = 10  # saving takes at most a tenth of the time
_CHUNK_ROWS = 1 << 14


def compute_checksums(arrays: Iterable[NDArray[Any]]) -> list[int]:
    return [zlib.crc32(array.data) for array in arrays]


class Checkpoint:
    def __init__(self, path: StrPath) -> None:
        check_writable(path)
        self.path = Path(path)
        self._run_id: object = None
        self._progress: list[Any] = []  # of each stage so far; the saved arrays belong to the last
        self._saved_at, self._save_seconds = time.monotonic(), 0.0
        if self.path.exists():
            with self.path.open("rb") as file:
                if b"embed-" not in file.read(64)[30:40]:  # within the first member's name
                    raise DocembedError(f"{path} exists, and is not a checkpoint. Choose another name.")

    def identify_run(self, run_id: object) -> None:
        self._run_id = json.loads(json.dumps(run_id))

    def restore(self, arrays: Sequence[NDArray[Any]]) -> Any:
        """Return the next stage's saved progress, or None. Fill `arrays` unless that stage was completed."""
        if not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:
                header = json.loads(archive.read(_HEADER_NAME))
                is_same_run = header["run_id"] == self._run_id
                for index, array in enumerate(
                    arrays if is_same_run and len(header["progress"]) == len(self._progress) + 1 else ()
                ):
                    with archive.open(str(index)) as member:
                        for start in range(0, len(array), _CHUNK_ROWS):
                            member.readinto(array[start : start + _CHUNK_ROWS].data)  # type: ignore[attr-defined]
        except (zipfile.BadZipFile, EOFError, NotImplementedError, *DECODE_ERRORS) as error:
            raise DocembedError(f"The checkpoint {self.path} is damaged: {error}. Delete it.") from None
        if not is_same_run:
            raise DocembedError(
                f"The checkpoint {self.path} is of other documents or settings. "
                "Repeat the command as it was, or delete the checkpoint to start again."
            )
        return next(iter(header["progress"][len(self._progress) :]), None)

    def complete_stage(self, progress: object) -> None:
        """Once the next stage has saved, this stage's arrays are no longer restored."""
        self._progress.append(progress)

    def is_due(self, epoch_ended: bool) -> bool:
        interval = max(_WORK_TO_SAVE_RATIO * self._save_seconds, 0 if epoch_ended else _MAX_INTERVAL_SECONDS)
        return time.monotonic() - self._saved_at >= interval

    def save(self, progress: object, arrays: Sequence[NDArray[Any]]) -> None:
        start = time.monotonic()
        with write_atomically(self.path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(
                _HEADER_NAME, json.dumps({"run_id": self._run_id, "progress": [*self._progress, progress]})
            )
            for index, array in enumerate(arrays):
                with archive.open(str(index), "w", force_zip64=True) as member:
                    member.write(array.data if array.size else b"")
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - start
