import itertools
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from docembed import DocembedError, Index
from docembed.index.storage.directory import FILE_NAME

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_concurrent_requests_see_consistent_versions(web_client, factbook_index):
    def create_rows(word):
        return [{"id": name, "text": f"quokka {word} island"} for name in "ab"]

    def get_snippets(_):
        return {hit["snippet"] for hit in web_client.get("/api/search?q=quokka&mode=keyword").json()["hits"]}

    with Index.open(factbook_index) as index, ThreadPoolExecutor(8) as pool:
        index.add(create_rows("first"))
        states = pool.map(get_snippets, range(80))
        for word in ("second", "third", "last"):
            index.add(create_rows(word))
        assert all(len(state) == 1 for state in states)
    assert get_snippets(0) == {"quokka last island"}


def build_revision(directory, revision, **options):
    rows = [{"id": name, "text": f"quokka island revision{revision}"} for name in "ab"]
    Index.build(directory, rows, vector_size=8, epochs=1, **options).close()
    return directory


def rename_file(directory, revision):
    (build_revision(directory.with_name(f"new-{revision}"), revision) / FILE_NAME).replace(
        directory / FILE_NAME
    )


def swap_directories(directory, revision):
    new_directory = build_revision(directory.with_name(f"new-{revision}"), revision)
    directory.rename(directory.with_name(f"old-{revision}"))
    time.sleep(0.05)
    new_directory.rename(directory)


def copy_over_file(directory, revision):
    shutil.copyfile(
        build_revision(directory.with_name(f"new-{revision}"), revision) / FILE_NAME, directory / FILE_NAME
    )


def delete_and_rebuild(directory, revision):
    shutil.rmtree(directory)
    build_revision(directory, revision)


def overwrite_index(directory, revision):
    build_revision(directory, revision, overwrite=True)


@pytest.mark.parametrize(
    "replace_index", [rename_file, swap_directories, copy_over_file, delete_and_rebuild, overwrite_index]
)
def test_every_request_is_served_during_replacement(web_client, factbook_index, replace_index):
    paths = ["/api/search?q=quokka&complete=true", "/api/similar?id=a", "/api/document?id=b", "/api/info"]
    finished = threading.Event()

    def send_requests(_client_number):
        for path in itertools.cycle(paths):
            response = web_client.get(path)
            assert response.status_code == 200, response.text
            if finished.is_set():
                return

    overwrite_index(factbook_index, 0)
    with ThreadPoolExecutor(4) as pool:
        clients = pool.map(send_requests, range(4))
        try:
            for revision in range(1, 7):
                replace_index(factbook_index, revision)
                hits = web_client.get("/api/search?q=quokka&mode=keyword").json()["hits"]
                assert [hit["snippet"] for hit in hits] == [f"quokka island revision{revision}"] * 2
        finally:
            finished.set()
        list(clients)


def test_replaced_index_is_closed_after_its_last_operation(live_index, factbook_index):
    def replace_during_operation(old_index):
        rename_file(factbook_index, 1)
        assert live_index.call(len) == 2
        return old_index, is_closed(old_index)

    def is_closed(index):
        try:
            len(index)
        except DocembedError:
            return True
        return False

    old_index, was_closed = live_index.call(replace_during_operation)
    assert (was_closed, is_closed(old_index)) == (False, True)


def test_shutdown_cancels_wait_for_missing_index(live_index, factbook_index, monkeypatch):
    monkeypatch.setattr("docembed.web.live_index.REPLACEMENT_TIMEOUT_SECONDS", 60)
    shutil.rmtree(factbook_index)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(live_index.call, len)
        live_index.cancel_waits()
        assert "There is no index" in str(future.exception(timeout=30))
