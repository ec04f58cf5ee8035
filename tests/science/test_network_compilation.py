"""Each test starts fresh interpreters on a copy of the package, so that it knows what the cache holds."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import panelsift
from panelsift.kernels.network_lanes import register_file

SCRIPT = """
import json, sys
import numpy as np
from panelsift.learners.neural_net import NeuralNet
from panelsift.kernels import network

x = np.random.default_rng(0).normal(size=(150, 20))
y = (x[:, 0] + x[:, 1] > 0).astype(int)
report = {"lanes": network.LANES, "compiled": 0, "logits": []}
for size in map(int, sys.argv[1:]):
    panels = np.arange(17)[:, None] + np.arange(size)
    report["logits"].append(NeuralNet(epochs=20).panel_logits(x[:101], y[:101], x[101:], panels, 0).tolist())
    report["compiled"] += sum(network._compiled(size, 3).stats.cache_misses.values())
print(json.dumps(report))
"""


@pytest.fixture
def kernels(tmp_path):
    shutil.copytree(
        Path(panelsift.__file__).parent, tmp_path / "panelsift", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path / "panelsift" / "kernels"


def start(kernels, *sizes, **settings):
    root = kernels.parent.parent
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment = inherited | {"PYTHONPATH": str(root), "HOME": str(root), "XDG_CACHE_HOME": str(root)} | settings
    command = [sys.executable, "-c", SCRIPT, *map(str, sizes)]
    return subprocess.Popen(command, env=environment, cwd=root, stdout=subprocess.PIPE)


def report(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output)


def test_workers_that_start_together_compile_each_shape_once(kernels):
    first, second = map(report, [start(kernels, 2, 3), start(kernels, 2, 3)])
    assert first["compiled"] + second["compiled"] == 2
    later = report(start(kernels, 3, 2))
    assert later["compiled"] == 0
    assert first["logits"] == second["logits"] == later["logits"][::-1]


def test_the_cache_works_where_the_package_cannot_be_written(kernels):
    (kernels / "__pycache__").touch()  # unlike a folder's permissions, a file in the way also stops root
    assert [report(start(kernels, 2))["compiled"] for _ in range(2)] == [1, 0]


def test_other_register_files_give_the_same_networks(kernels):
    native = report(start(kernels, 2))
    plain = report(start(kernels, 2, NUMBA_CPU_NAME="generic"))
    # LLVM splits vectors that are wider than the processor's, so the AVX-512 layout runs anywhere.
    source = kernels / "network_lanes.py"
    source.write_text(source.read_text().replace("= register_file(_triple, _features)", "= 16, 32"))
    wide = report(start(kernels, 2))
    assert (plain["lanes"], wide["lanes"]) == (4, 16)
    assert wide["compiled"] == 1, "an edit to the lanes must not be served from the cache"
    for other in plain, wide:
        np.testing.assert_allclose(other["logits"], native["logits"], atol=1e-3)


@pytest.mark.parametrize(
    ("triple", "features", "expected"),
    [
        ("x86_64-unknown-linux-gnu", "+avx,+avx2,+avx512f", (16, 32)),
        ("x86_64-unknown-linux-gnu", "+avx,+avx2,-avx512f", (8, 16)),
        ("x86_64-unknown-linux-gnu", "-avx,+sse2", (4, 16)),
        ("arm64-apple-darwin", "", (4, 32)),
    ],
)
def test_lanes_follow_the_processor(triple, features, expected):
    assert register_file(triple, features) == expected
