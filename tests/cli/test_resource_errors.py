"""The messages for a full disk and for exhausted memory."""

import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def input_files(cli, fitted, texts):
    fitted.save("model")
    Path("lines.txt").write_text("\n".join(texts))


def create_failing_function(error_number):
    def raise_os_error(*_args, **_kwargs):
        raise OSError(error_number, os.strerror(error_number))

    return raise_os_error


@contextmanager
def limit_file_size(byte_count):
    """A write past this limit is partial and then fails, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def read_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("output", ["out.npy", "out.jsonl", "out.parquet", "out.txt", "out.bin"])
def test_partial_write_names_file_and_keeps_old_output(cli, output):
    arguments = "infer", "model", "lines.txt", "--lines", "-o", output
    cli(*arguments)
    previous_files = read_files()
    with limit_file_size(len(previous_files[output]) // 2):
        message = cli(*arguments, status=1).err
    assert message.startswith(f"Error: {output}: {os.strerror(errno.EFBIG)}. Raise the file size limit")
    assert read_files() == previous_files


@pytest.mark.parametrize("command", ["infer model lines.txt -o out.jsonl", "train lines.txt -o out.jsonl"])
def test_full_disk_names_file_and_remedy(cli, monkeypatch, command):
    monkeypatch.setattr("os.fsync", create_failing_function(errno.ENOSPC))
    message = cli(*command.split(), "--lines", status=1).err
    assert f"Error: out.jsonl: {os.strerror(errno.ENOSPC)}. Free some disk space" in message


@pytest.mark.parametrize("command", ["infer model lines.txt -o out.npy", "train lines.txt -o out.model"])
def test_address_space_limit_is_reported_as_out_of_memory(cli, monkeypatch, command):
    monkeypatch.setattr("docembed.utils.spill.MAX_MEMORY_BYTES", 1000)
    monkeypatch.setattr("docembed.utils.spill._map_file", create_failing_function(errno.ENOMEM))
    message = cli(*command.split(), "--lines", status=1).err
    assert "out of memory" in message
    assert "TMPDIR" not in message


def test_out_of_memory_while_reading_is_not_reported_as_damage(cli, monkeypatch):
    monkeypatch.setattr("docembed.io.reading.parse_file", lambda _file: bytearray(1 << 62))
    assert "out of memory" in cli("train", "lines.txt", "-o", "out.model", status=1).err
