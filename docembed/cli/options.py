"""Arguments and options that several commands share.

An option has the Python name of the library parameter that it sets, so that messages can refer to it.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docembed.cli.parsing import create_option_group, expand_path_patterns

DEFAULT_INDEX = ".docembed"

SourcesArgument = Annotated[
    list[str],
    Argument(
        metavar="SOURCE",
        callback=expand_path_patterns,
        description="Files, directories, or - for standard input.",
        show_default=False,
    ),
]
IndexOption = Annotated[
    Path | None,
    Option("--index", "-i", metavar="DIR", description=f"The index. [default: the nearest {DEFAULT_INDEX}]"),
]
JsonOption = Annotated[bool, Option("--json", description="Print JSON Lines.")]
ResultCountOption = Annotated[int, Option("-k", ge=1, metavar="N", description="How many results to show.")]
WhereOption = Annotated[
    list[str] | None,
    Option("--where", metavar="FIELD=VALUE", description="Or !=, <, <=, > or >=. May be repeated."),
]
ThreadsOption = Annotated[int, Option("--threads", metavar="N", description="Threads; -1 is all cores.")]
DeviceOption = Annotated[
    str, Option(metavar="NAME", description="cuda for a GPU, or another PyTorch device.")
]
LanguageOption = Annotated[
    str | None, Option(metavar="NAME", description="The language to stem, or none. [default: english]")
]
WordVectorsArgument = Annotated[
    Path, Argument(metavar="MODEL", description="A model, an index, or a word2vec file.")
]

add_read_options = create_option_group(
    "read_options",
    text_field=Annotated[
        list[str] | None,
        Option(
            metavar="NAME", description="The field of a row that holds its text. Repeat it to join several."
        ),
    ],
    id_field=Annotated[
        str | None, Option(metavar="NAME", description="The field of a row that holds its id.")
    ],
    lines=Annotated[
        bool | None, Option("--lines/--no-lines", description="Read text files as one document a line.")
    ],
    include=Annotated[
        list[str] | None, Option(metavar="GLOB", description="In directories, read only matching files.")
    ],
    exclude=Annotated[
        list[str] | None, Option(metavar="GLOB", description="In directories, skip matching paths.")
    ],
    encoding=Annotated[
        str | None, Option(metavar="NAME", description="The files' encoding. [default: detected]")
    ],
)

add_training_options = create_option_group(
    "training_options",
    architecture=Annotated[
        str | None, Option(metavar="NAME", description="See `docembed plugins`. [default: dbow]")
    ],
    loss=Annotated[
        str | None, Option(metavar="NAME", description="See `docembed plugins`. [default: the best]")
    ],
    vector_size=Annotated[
        int | None, Option(metavar="N", description="Dimensions. [default: 256; in an index, 128]")
    ],
    epochs=Annotated[
        int | None, Option(metavar="N", description="Passes over the text. [default: by its size]")
    ],
    refine=Annotated[
        int | None, Option(metavar="N", description="Epochs of refinement; 0 is none. [default: by size]")
    ],
    min_count=Annotated[
        int | None, Option(metavar="N", description="Ignore rarer words. [default: by its size]")
    ],
    window=Annotated[int | None, Option(metavar="N", description="Context words on each side. [default: 5]")],
    train_words=Annotated[
        bool | None, Option("--train-words/--no-train-words", description="dbow learns words too.")
    ],
    sample=Annotated[
        float | None, Option(metavar="FREQUENCY", description="Down-weight more frequent words.")
    ],
    learning_rate=Annotated[float | None, Option(metavar="RATE", description="[default: the loss's own]")],
    weighting=Annotated[
        str | None, Option(metavar="tfidf|count|textbook", description="[default: the loss's own]")
    ],
    ngram_range=Annotated[tuple[int, int] | None, Option(metavar="MIN MAX", description="[default: 1 1]")],
    max_features=Annotated[int | None, Option(metavar="N", description="Keep only the most frequent terms.")],
    random_state=Annotated[
        int | None, Option("--seed", "--random-state", metavar="N", description="[default: 0]")
    ],
)

add_cluster_options = create_option_group(
    "cluster_options",
    scheduler=Annotated[str | None, Option(metavar="ADDRESS", description="Work on this Dask cluster.")],
    workers=Annotated[
        int | None, Option(metavar="N", ge=1, description="Work on a Dask cluster of N local processes.")
    ],
)
