"""Files written for the user: whole or not at all, and never over another unasked."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from enhdb.errors import UserError


def require_free(path: Path, replace: bool) -> None:
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a regular file; name a file to write")
    if path.exists() and not replace:
        raise UserError(f"{path} exists; add --replace to overwrite it, or choose another name")
    if not path.parent.is_dir():
        raise UserError(f"the folder {path.parent} does not exist; make it first")


@contextmanager
def replacing(path: Path, replace: bool) -> Iterator[Path]:
    """A temporary path, with the same file name, that takes the place of `path` if the block succeeds."""
    require_free(path, replace)
    with tempfile.TemporaryDirectory(prefix=".enhdb-", dir=path.parent) as folder:
        temporary = Path(folder, path.name).absolute()
        yield temporary
        require_free(path, replace)
        temporary.replace(path)
