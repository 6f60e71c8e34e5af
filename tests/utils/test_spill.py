import os
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from docembed.utils import spill

FORK_SCRIPT = """
import os, numpy as np
from docembed.utils import spill

spill.MAX_MEMORY_BYTES = 100
builder = spill.ArrayBuilder(np.int64)
builder.append(np.zeros(5000))
for array in (spill.allocate_zeros(5000, np.int64), builder.to_array()):
    for generation in (1, 2):
        array[:] = generation
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            os.read(reader, 1)
            is_unchanged = (array == generation).all()
            array[:] = -1
            os._exit(0 if is_unchanged else 1)
        array[:1000] = 7
        os.write(writer, b"x")
        assert os.waitpid(child, 0)[1] == 0, "the parent changed the child's array"
        assert array.tolist() == [7] * 1000 + [generation] * 4000
"""

DATA_LIMIT_SCRIPT = """
import resource, subprocess, numpy as np
from docembed.utils import spill

status = dict(line.split(":", 1) for line in open("/proc/self/status"))
limit = (int(status["VmData"].split()[0]) << 10) + (64 << 20)
resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
array = spill.allocate_zeros(spill.MAX_MEMORY_BYTES + 1, np.uint8)
subprocess.run("true")
array[-1] = np.ones(32 << 20, np.uint8)[0]
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_writes_to_spilled_array_are_not_visible_across_fork(python):
    python(FORK_SCRIPT)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
def test_spilled_array_does_not_count_against_data_limit(python):
    python(DATA_LIMIT_SCRIPT)


@given(st.lists(st.lists(st.integers(0, 99), max_size=40), max_size=30), st.integers(0, 100_000))
def test_array_builder_and_spool_round_trip(chunks, max_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "MAX_MEMORY_BYTES", max_bytes % 2000)
        builder = spill.ArrayBuilder(np.int32)
        for chunk in chunks:
            builder.append(np.array(chunk))
        patch.setattr(spill, "MAX_MEMORY_BYTES", max_bytes)
        spool = spill.Spool(len, chunks)
        assert builder.to_array().tolist() == [number for chunk in chunks for number in chunk]
        assert list(zip(spool, spool, strict=True)) == list(zip(chunks, chunks, strict=True))
        assert list(pickle.loads(pickle.dumps(spool))) == chunks
