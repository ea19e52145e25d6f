#!/usr/bin/env python3
import os
from pathlib import Path

from kite.cli import main

if __name__ == "__main__":
    os.environ.setdefault("KITE_DATA_DIR", str(Path(__file__).resolve().parent / ".demo"))
    main()
