"""The map of a live index, computed in a background thread once for each version."""

import json
import threading

from docembed.errors import DocembedError
from docembed.web.live_index import LiveIndex
from docembed.web.map_data import compute_map, serialize_map

_POLL_SECONDS = 0.3


class MapCache:
    def __init__(self, live_index: LiveIndex) -> None:
        self._live_index, self._lock = live_index, threading.Lock()
        self._job: _MapJob | None = None

    def poll_map(self) -> bytes | float:
        """Return the map as JSON, or the completed fraction while it is being computed."""
        version = self._live_index.get_version()
        with self._lock:
            if self._job is None or (self._job.version != version and not self._job.is_alive()):
                self._job = _MapJob(self._live_index, version)
                self._job.start()
            job = self._job
        job.join(_POLL_SECONDS)
        if job.is_alive() or job.version != version:
            return job.progress
        if job.result is None:
            with self._lock:
                self._job = None
            raise DocembedError(f"Cannot compute the map: {job.error}")
        return job.result


class _MapJob(threading.Thread):
    def __init__(self, live_index: LiveIndex, version: str) -> None:
        super().__init__(daemon=True)
        self._live_index, self.version, self.progress = live_index, version, 0.0
        self.result: bytes | None = None
        self.error: str | None = None

    def run(self) -> None:
        try:
            document_map = self._live_index.call(lambda index: compute_map(index, self._advance))
            map_json = {**serialize_map(document_map), "version": self.version}
            self.result = json.dumps(map_json, separators=(",", ":")).encode()
        except Exception as error:  # reported to the client that polls the map
            self.error = str(error)

    def _advance(self, fraction: float) -> None:
        self.progress = min(self.progress + fraction, 1.0)
