import pytest


@pytest.fixture(params=["cpu:0", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    """The name of each PyTorch device."""
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)  # the tensors are small, and idle OpenMP threads spin
    yield request.param
    torch.set_num_threads(thread_count)
