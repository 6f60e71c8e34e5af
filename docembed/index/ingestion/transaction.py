"""The steps of every change to an index: upgrade, configure, collect changes, write, and vacuum."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from docembed.errors import warn
from docembed.index.encoder_loading import EncoderLoader
from docembed.index.encoders import ComputeOptions
from docembed.index.ingestion.change_set import ChangeSet
from docembed.index.ingestion.configuration import Configuration, apply_configuration
from docembed.index.ingestion.encoder_vectors import PassageEncoder
from docembed.index.ingestion.term_versions import get_term_versions, update_terms
from docembed.index.ingestion.writer import IndexWriter
from docembed.index.storage import migrations, model_store
from docembed.index.storage.database import Database, IndexUnavailableError
from docembed.index.storage.directory import MAP_CACHE_NAME, ignore_in_git
from docembed.index.storage.snapshot import Snapshot
from docembed.kernels.thread_pool import ThreadPool

if TYPE_CHECKING:
    from docembed.index.ingestion.source_registry import SourceRegistry

_MAX_FREE_FRACTION = 0.25  # of the file's pages


class WriteTransaction:
    def __init__(self, database: Database, thread_pool: ThreadPool, is_new: bool, is_migrated: bool) -> None:
        self.database, self.thread_pool, self.is_new = database, thread_pool, is_new
        self.documents = Snapshot(database).documents
        self.changes = ChangeSet(self.documents)
        self.compute, self.encoder_loader = ComputeOptions(), EncoderLoader()
        self._is_migrated, self._rebuild, self._may_train = is_migrated, False, False

    @cached_property
    def registry(self) -> SourceRegistry:
        from docembed.index.ingestion.source_registry import SourceRegistry  # imports the file readers

        return SourceRegistry(self.database, self.documents)

    @cached_property
    def passage_encoder(self) -> PassageEncoder:
        return PassageEncoder(
            self.database, self.encoder_loader, self.thread_pool, self.compute.show_progress
        )

    def set_encoder(self, loader: EncoderLoader) -> None:
        """Add, replace or remove the pretrained encoder, as `loader.argument` requests."""
        self.encoder_loader = loader
        self.passage_encoder.apply_argument()

    def configure(self, configuration: Configuration) -> None:
        """A transaction that is not configured never trains, so a removal cannot fail in training."""
        self._rebuild, self._may_train = apply_configuration(self.database, configuration), True

    def finish(self) -> None:
        database, changes = self.database, self.changes
        writer = IndexWriter(database, self.thread_pool, self.compute, self.passage_encoder)
        writer.apply(changes, self._rebuild, self._may_train)
        if "registry" in vars(self) or changes.result.removed or self._is_migrated:
            self.registry.save()
        if changes.deleted_slots:
            (database.directory / MAP_CACHE_NAME).unlink(missing_ok=True)
        # Despite `secure_delete`, SQLite leaves copies of moved rows in the unused parts of its pages.
        if changes.result.removed or database.compute_free_fraction() > _MAX_FREE_FRACTION:
            model_store.set_needs_vacuum(database)


@contextmanager
def begin_changes(
    database: Database, n_jobs: int | None, create: bool = False, overwrite: bool = False, wait: bool = True
) -> Iterator[WriteTransaction]:
    """The transaction's `changes` are written when the block ends without an error."""
    with ThreadPool(n_jobs) as thread_pool, database.begin_write(wait):
        if is_new := create and (overwrite or not migrations.has_tables(database)):
            migrations.create_tables(database)
            model_store.update_facts(database, term_versions=get_term_versions())
        database.check_format()
        if is_migrated := database.format_version == 1:
            migrations.migrate_format_1(database)
        model_store.renew_version(database)
        with suppress(PermissionError):  # a .gitignore of another user must not prevent a removal
            ignore_in_git(database.directory)
        update_terms(database, thread_pool)
        transaction = WriteTransaction(database, thread_pool, is_new, is_migrated)
        yield transaction
        transaction.finish()
        needs_vacuum = model_store.needs_vacuum(database)
    if needs_vacuum:
        _vacuum(database)


def upgrade_if_writable(database: Database, n_jobs: int | None) -> None:
    """Migrate format 1, and update the terms. A read-only or locked index is searched as it is."""
    with database.begin_read():
        is_current = model_store.read_facts(database).term_versions == get_term_versions()
    if not is_current:
        with suppress(IndexUnavailableError), begin_changes(database, n_jobs, wait=False):
            pass


def _vacuum(database: Database) -> None:
    try:
        with database.begin_read():
            version = model_store.read_version(database)
        database.vacuum()
        with database.begin_write():
            if model_store.read_version(database) == version:  # else another writer may have set the flag
                model_store.set_needs_vacuum(database, False)
    except IndexUnavailableError:
        warn(
            f"The change is stored, but {database.directory} could not be compacted, so fragments of removed "
            "text may remain in it. Free as much disk space as it takes, and run `docembed index`."
        )
