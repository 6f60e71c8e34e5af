"""The commands. To add one, write a function in this package and list it below.

A command parses its arguments, calls the library and prints the result. It imports the library in its body,
so that `--help` and the other commands do not load it. Its JSON output is defined in `docembed.schemas`.
"""

from docembed.cli.commands import classify, evaluate, explorer, index, model, search, words
from docembed.cli.parsing import CommandFunction

# In the order of `--help`.
COMMANDS: dict[str, CommandFunction] = {
    "demo": search.run_demo,
    "index": index.run_index,
    "search": search.run_search,
    "show": search.run_show,
    "similar": search.run_similar,
    "duplicates": search.run_duplicates,
    "remove": index.run_remove,
    "serve": explorer.run_serve,
    "map": explorer.run_map,
    "train": model.run_train,
    "infer": model.run_infer,
    "predict": classify.run_predict,
    "words": words.run_words,
    "info": model.run_info,
    "plugins": model.run_plugins,
}
EVALUATE_COMMANDS: dict[str, CommandFunction] = {
    "classify": evaluate.run_classify,
    "retrieval": evaluate.run_retrieval,
    "analogies": evaluate.run_analogies,
    "word-pairs": evaluate.run_word_pairs,
}
# The arguments of these commands are free text, which may start with a hyphen.
FREE_TEXT_COMMANDS = {"demo", "search", "words"}
