"""Wall-clock time and peak memory of each command's process."""

from common import print_row, run_command


def main(corpora_directory, temporary_directory, _cases):
    print_row("command", "seconds", "GB")
    imdb_path, index_path = corpora_directory / "imdb.jsonl.xz", temporary_directory / "index"
    cache_environment = {
        "NUMBA_CACHE_DIR": temporary_directory / "kernels",
        "XDG_CACHE_HOME": temporary_directory / "cache",
    }
    print_row("--help", *run_command("--help", repeat_count=5))
    print_row("demo, first run", *run_command("demo", **cache_environment))
    print_row("demo, later runs", *run_command("demo", repeat_count=5, **cache_environment))
    print_row(
        "train, IMDb",
        *run_command("train", imdb_path, "-o", temporary_directory / "model", **cache_environment),
    )
    print_row(
        "infer, IMDb",
        *run_command(
            "infer",
            temporary_directory / "model",
            imdb_path,
            "-o",
            temporary_directory / "out.npy",
            **cache_environment,
        ),
    )
    print_row("index, IMDb", *run_command("index", imdb_path, "-i", index_path, **cache_environment))
    query = "a submarine crew in the cold war"
    print_row(
        "search, IMDb", *run_command("search", query, "-i", index_path, repeat_count=5, **cache_environment)
    )
    hashes = set()
    for thread_count in (1, 2, 8):
        run_command(
            "train",
            imdb_path,
            "-o",
            temporary_directory / "model",
            "--threads",
            thread_count,
            "--epochs",
            2,
            **cache_environment,
        )
        hashes.add(hash((temporary_directory / "model").read_bytes()))
    print(f"\nModel files from 1, 2 and 8 threads are {'identical' if len(hashes) == 1 else 'DIFFERENT'}.")
