import pytest
from sample_files import write_files

from docembed.io.document import ReadOptions
from docembed.io.reading import read_sources


@pytest.fixture
def read_source(tmp_path):
    """Write a file, and read it as a named source."""

    def write_and_read(name, data, **options):
        write_files(tmp_path, {name: data})
        return read_sources([str(tmp_path / name)], ReadOptions(**options))

    return write_and_read


@pytest.fixture
def read_directory(tmp_path):
    """Write files to the directory "in", and read it."""

    def write_and_read(files, **options):
        write_files(tmp_path / "in", files)
        return read_sources([str(tmp_path / "in")], ReadOptions(**options))

    return write_and_read
