"""Helpers that tests share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED_DATA = Path(os.environ.get("BLUEWATCH_TEST_DATA", ROOT.parent / "shared" / "data"))
COMMAND = [sys.executable, "-m", "bluewatch"]


def shared(name):
    """The path of a third-party data file, which the repository does not hold."""
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"third-party data {name} is absent (set BLUEWATCH_TEST_DATA)")
    return path


def bluewatch(*arguments, env=None, **kwargs):
    """Run the command in a process of its own, as a user would."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, **(env or {})},
        **kwargs,
    )


def unavailable(reason):
    """Skip a test whose server or tool is missing, except in CI, which must have them all."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def eventually(check, seconds=60):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return result
