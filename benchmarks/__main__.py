import sys
from importlib import import_module

from benchmarks.every import ROWS

MODULES = {name: name for name in ROWS} | {"all": "every", "market_model": "market_model"}

if len(sys.argv) < 2 or sys.argv[1] not in MODULES:
    sys.exit(f"Name a benchmark: {', '.join(MODULES)}.")
sys.exit(import_module(f"benchmarks.{MODULES[sys.argv[1]]}").main(sys.argv[2:]))
