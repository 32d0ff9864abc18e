"""Find a cell type's enhancers, and learn how far to trust them."""

from enhdb.api import Database, demo, init
from enhdb.errors import UserError
from enhdb.version import VERSION as __version__

open = Database

__all__ = ["Database", "UserError", "__version__", "demo", "init", "open"]
