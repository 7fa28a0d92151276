"""Notes a fork. It is imported with the package, before anything heavy, so that it sees every fork after that."""

import os
import sys

lost_threads = False


def _in_child() -> None:
    global lost_threads
    lost_threads = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
