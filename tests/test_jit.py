import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

DRAW = "from pipeline.stages import draws; print(draws.uniforms(1, 0, 0, 0, 1)[0])"
SCORE = """
import numpy as np
from producers.ais.fixes import FIX
from producers.ais.geometry import move
fixes = np.zeros(2, FIX)
fixes["lat"][1] = 0.003
print(abs(move(*fixes)))
"""


@pytest.mark.parametrize(
    ("program", "module", "before", "after"),
    [
        (DRAW, "base/splitmix.py", "0xBF58476D1CE4E5B9", "0xBF58476D1CE4E5B7"),
        (SCORE, "ais/fixes.py", "METRES_PER_DEGREE = ", "METRES_PER_DEGREE = 2 * "),
    ],
    ids=["a function", "a constant"],
)
def test_a_kernel_follows_an_edit_in_another_module(tmp_path, program, module, before, after):
    for package in ("pipeline", "producers"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, tmp_path / package, ignore=ignore)
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run():
        output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env)
        return float(output), set((tmp_path / "cache").rglob("*.nbc"))

    first, compiled = run()
    assert compiled
    assert run() == (first, compiled)
    source = tmp_path / "producers" / module
    source.write_text(source.read_text().replace(before, after))
    assert run()[0] != first
