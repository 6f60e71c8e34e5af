"""Loading the pretrained encoder of an index.

An index is untrusted input, so the name that it stores is never loaded or downloaded. It is only a key in the
user's registry of the encoders that the user has named, whose values are local directories.
"""

import hashlib
import os
import threading
from contextlib import suppress
from pathlib import Path

from docembed.errors import DocembedError, Parameter, SettingError
from docembed.index.pretrained import PretrainedEncoder, SupportsEncode
from docembed.index.storage.schema import EncoderRecord, hash_string
from docembed.utils.atomic_write import StrPath, write_atomically

type EncoderArgument = StrPath | SupportsEncode | None

_KEYWORD_REMEDY = "Keyword search works without it."


class EncoderUnavailableError(DocembedError):
    """The encoder cannot be loaded, or is not the one that made the stored vectors."""


class EncoderLoader:
    """The encoder of one `Index` or one sync: the `argument` if there is one, or else the registered one."""

    def __init__(self, argument: EncoderArgument = None, device: object = "cpu") -> None:
        self._device = str(device)
        self.is_removal = isinstance(argument, str) and argument == "none"
        self.argument = None if self.is_removal else argument
        self._encoder: PretrainedEncoder | None = None
        self._directory: Path | None = None
        self._verified_record: EncoderRecord | None = None
        self._lock = threading.RLock()

    def load_argument(self) -> PretrainedEncoder:
        """The only method that may download."""
        assert self.argument is not None
        with self._lock:
            if self._encoder is None and isinstance(self.argument, str | os.PathLike):
                self._encoder, self._directory = _load_named_model(self.argument, self._device)
            elif self._encoder is None:
                self._encoder = PretrainedEncoder(self.argument)  # type: ignore[arg-type]
            return self._encoder

    def load(self, record: EncoderRecord) -> PretrainedEncoder:
        """The encoder that reproduces `record`."""
        with self._lock:
            if self._encoder is None or record != self._verified_record:
                self._verified_record = None
                self._encoder = self._load_and_verify(record)
                self._verified_record = record
            return self._encoder

    def check_argument(self, record: EncoderRecord | None) -> None:
        """For `Index.open`, which changes no vectors."""
        if self.is_removal or (self.argument is not None and record is None):
            raise SettingError(
                "Opening an index cannot add or remove its encoder. Pass ",
                Parameter("encoder"),
                " to Index.build or Index.sync.",
            )
        if self.argument is not None and record:
            self.load(record)

    def _load_and_verify(self, record: EncoderRecord) -> PretrainedEncoder:
        # The registered directory has the recorded revision, even if the hub has a later one.
        is_recorded_name = isinstance(self.argument, str) and self.argument == record.name
        use_registry = self.argument is None or (is_recorded_name and self._encoder is None)
        encoder = None
        if use_registry and (directory := _find_directory(record)):
            encoder = PretrainedEncoder(_load_model(directory, self._device), record.name, record.revision)
        if self.argument is not None and not (encoder and encoder.matches(record)):
            encoder = self.load_argument()
        if encoder is None:
            raise _create_missing_error(record)
        if not encoder.matches(record):
            raise EncoderUnavailableError(
                f"The encoder {encoder.record.name!r:.200} does not reproduce the vectors of this index, "
                f"which {_describe(record)} made. Use that encoder, or encode the documents again with "
                f"`docembed index --encoder NAME` or Index.sync(path, encoder=...). {_KEYWORD_REMEDY}"
            )
        if self._directory:
            _register_directory(record, self._directory)
        return encoder


def _describe(record: EncoderRecord) -> str:
    return f"{record.name!r:.200}" + (f" at revision {record.revision[:12]!r}" if record.revision else "")


def _create_missing_error(record: EncoderRecord) -> EncoderUnavailableError:
    remedy = (
        "You have not named it on this machine, or its files are gone. If you trust it, name it once with "
        "`docembed index --encoder NAME` or Index.open(path, encoder=NAME)."
        if record.revision
        else "It is a Python object: pass it as encoder= to Index.open or Index.sync."
    )
    return EncoderUnavailableError(
        f"This index needs the encoder {_describe(record)}. {remedy} {_KEYWORD_REMEDY}"
    )


def _load_named_model(argument: StrPath, device: str) -> tuple[PretrainedEncoder, Path]:
    """Returns the encoder and the local directory of its files."""
    name, directory = os.fspath(argument), Path(argument).expanduser()
    if name and directory.is_dir():
        directory = directory.resolve()
        model = _load_model(directory, device)
        return PretrainedEncoder(model, str(directory), _hash_directory(directory)), directory
    if not isinstance(argument, str) or not name[:1].isalnum() or name.count("/") > 1 or directory.exists():
        raise SettingError(Parameter("encoder", name), " is neither a directory nor the name of a model.")
    model, directory = _load_model(name, device), _find_hub_snapshot(name)
    return PretrainedEncoder(model, name, directory.name), directory


def _load_model(source: str | Path, device: str) -> SupportsEncode:
    """A `Path` is loaded offline. Code in a model's repository is never run."""
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging
    except ImportError as error:
        raise EncoderUnavailableError(
            f"The encoder {str(source)!r} needs sentence-transformers ({error}). In docembed's source "
            f"directory, run: pip install '.[encoder]'. {_KEYWORD_REMEDY}"
        ) from None
    is_local = isinstance(source, Path)
    should_hide_progress = is_local and logging.is_progress_bar_enabled()  # else each search would print it
    if should_hide_progress:
        logging.disable_progress_bar()
    try:
        model: SupportsEncode = SentenceTransformer(
            str(source), device=device, local_files_only=is_local, trust_remote_code=False
        )
    except Exception as error:  # its dependencies have no common exception class
        remedy = "Check its files." if is_local else "Check its name and the network."
        raise EncoderUnavailableError(
            f"Cannot load the encoder {str(source)!r}. {remedy} {_KEYWORD_REMEDY} The cause: {error}"
        ) from error
    finally:
        if should_hide_progress:
            logging.enable_progress_bar()
    return model


def _find_hub_snapshot(name: str) -> Path:
    """The directory of a downloaded model, whose name is the commit hash."""
    from huggingface_hub import try_to_load_from_cache

    for repository in (name, f"sentence-transformers/{name}"):  # the library accepts both forms
        for file_name in ("modules.json", "config.json"):
            cache_directory = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
            if isinstance(path := try_to_load_from_cache(repository, file_name, cache_directory), str):
                return Path(path).parent.absolute()
    raise EncoderUnavailableError(
        f"Cannot find the downloaded files of {name!r}. Give its directory instead."
    )


def _hash_directory(directory: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(directory.rglob("*")):
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(directory).parts):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _get_registry_path(record: EncoderRecord) -> Path:
    import platformdirs

    key = hash_string(f"{record.name}\0{record.revision}").hex()
    return platformdirs.user_state_path("docembed") / "encoders" / key


def _find_directory(record: EncoderRecord) -> Path | None:
    try:
        directory = Path(os.fsdecode(_get_registry_path(record).read_bytes()))
    except OSError:
        return None
    return directory if directory.is_absolute() and directory.is_dir() else None


def _register_directory(record: EncoderRecord, directory: Path) -> None:
    path = _get_registry_path(record)
    with suppress(OSError, DocembedError):  # with a read-only home, the user names the encoder each time
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(path) as file:
            file.write(os.fsencode(directory))
