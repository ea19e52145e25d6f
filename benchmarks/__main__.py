import sys
from importlib import import_module

NAMES = ("orders", "reads", "ticker", "triggers", "risk", "matching", "eod", "dashboard", "admin")

if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
    sys.exit(f"Name a benchmark: {', '.join(NAMES)}.")
sys.exit(import_module(f"benchmarks.{sys.argv[1]}").main(sys.argv[2:]))
