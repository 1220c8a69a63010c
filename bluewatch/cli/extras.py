"""For commands that need an optional package."""

from importlib.util import find_spec

from producers.base.errors import BluewatchError


def require(package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise BluewatchError(
            f"this command needs {package}, which comes with bluewatch's `{extra}` extra. "
            f"Install it with: pip install {package}"
        )
