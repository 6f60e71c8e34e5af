from docembed.testing import LossContract
from docembed_example import SquaredError


class TestSquaredError(LossContract):
    loss = SquaredError()
