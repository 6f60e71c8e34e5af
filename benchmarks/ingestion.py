"""Growth of indexing time with the number of source arguments, and the cost of a removal."""

from functools import partial

from common import THREAD_COUNT, print_row, read_rows
from measurement import measure_time

from docembed import Index


def main(corpora_directory, temporary_directory, _cases):
    texts = [row["text"] for row in read_rows(corpora_directory / "imdb.jsonl.xz")[:2000]]
    paths = [temporary_directory / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, "utf-8")
    Index.sync(temporary_directory / "warm-up", paths[:20])
    print_row("files as arguments", "index, ms", "refresh, ms", "remove one, ms")
    for count in (200, 2000):
        directory = temporary_directory / f"index-{count}"
        sync = partial(Index.sync, directory, paths[:count], n_jobs=THREAD_COUNT)
        seconds = [measure_time(sync)[0] for _ in range(2)]
        with Index.open(directory) as index:
            seconds.append(measure_time(partial(index.remove, ["0.txt"]))[0])
        print_row(count, *(round(1000 * value) for value in seconds))
