"""Everything that a plugin may use. `docs/plugins.md` explains it."""

from docembed.errors import SettingError
from docembed.kernels import functions
from docembed.kernels import simd as lanes
from docembed.kernels.arena import Arena, allocate, allocate_rows, allocate_zeros
from docembed.kernels.blas import multiply, multiply_thin
from docembed.kernels.jit import bind_callees, helper, kernel, template
from docembed.kernels.rows import copy_row, dot_rows, empty_rows, fetch_row, padded, sum_rows
from docembed.kernels.sparse import (
    Bags,
    RowGradients,
    allocate_bags,
    create_unit_bags,
    get_max_length,
    pair_dots,
    trim_bags,
    weighted_sums,
)
from docembed.training.architecture import (
    Architecture,
    CompiledFeed,
    Examples,
    Feed,
    InputGradients,
    Material,
)
from docembed.training.architectures.window_models import SkipGram
from docembed.training.loss import CompiledObjective, Gradients, Loss, Objective, Targets, Tuning
from docembed.training.registry import hookimpl
from docembed.training.tensors import (
    Tensor,
    TensorFormula,
    TensorGradients,
    TensorOperations,
    TensorRowGradients,
    Tiling,
)
from docembed.training.weighting import TermWeights, weigh_bags
from docembed.utils.arrays import Doubles, Flags, Floats, Ids, Longs
from docembed.utils.validation import check_number

__all__ = [
    "Architecture",
    "Arena",
    "Bags",
    "CompiledFeed",
    "CompiledObjective",
    "Doubles",
    "Examples",
    "Feed",
    "Flags",
    "Floats",
    "Gradients",
    "Ids",
    "InputGradients",
    "Longs",
    "Loss",
    "Material",
    "Objective",
    "RowGradients",
    "SettingError",
    "SkipGram",
    "Targets",
    "Tensor",
    "TensorFormula",
    "TensorGradients",
    "TensorOperations",
    "TensorRowGradients",
    "TermWeights",
    "Tiling",
    "Tuning",
    "allocate",
    "allocate_bags",
    "allocate_rows",
    "allocate_zeros",
    "bind_callees",
    "check_number",
    "copy_row",
    "create_unit_bags",
    "dot_rows",
    "empty_rows",
    "fetch_row",
    "functions",
    "get_max_length",
    "helper",
    "hookimpl",
    "kernel",
    "lanes",
    "multiply",
    "multiply_thin",
    "padded",
    "pair_dots",
    "sum_rows",
    "template",
    "trim_bags",
    "weigh_bags",
    "weighted_sums",
]
