"""The built-in architectures, registered as any plugin's would be."""

from docembed.training.architecture import Architecture
from docembed.training.architectures.dbow import Dbow
from docembed.training.architectures.window_models import Cbow, Dm, DmConcat, SkipGram
from docembed.training.registry import hookimpl


@hookimpl
def docembed_architectures() -> list[type[Architecture]]:
    return [Dbow, Dm, DmConcat, Cbow, SkipGram]
