"""Python imports this before the program's first line, because its folder is first on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

FOLDER = os.path.dirname(__file__)


def _run(spec: "importlib.machinery.ModuleSpec | None") -> "ModuleType | None":
    if spec is None or spec.loader is None:
        return None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


try:
    # Under a name of its own, because the program may have a package called `sandbox`.
    _run(importlib.util.spec_from_file_location("_kite_shim", os.path.join(os.path.dirname(FOLDER), "__init__.py")))
    importlib.import_module("_kite_shim.install").install(os.environ["KITE_SHIM"])
except BaseException as error:
    # Python would print the error and carry on, and the program would then reach Zerodha.
    print(f"This Python cannot be pointed at the demo, so it will not run: {error!r}", file=sys.stderr, flush=True)
    os._exit(1)

sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
_run(importlib.machinery.PathFinder.find_spec("sitecustomize"))  # the environment's own, if it has one
