"""Reads the Procfile, from which both the demo and the systemd units take their processes."""

import re
from pathlib import Path

WITH_STANDBYS = ("rms", "gateway", "feed", "triggers")


def python_arguments() -> dict[str, str]:
    """Each process's arguments to `python`, as shell text. A wheel has its copy of the Procfile beside this file."""
    here = Path(__file__).parent
    procfile = here / "Procfile" if (here / "Procfile").exists() else here.parent / "Procfile"
    return dict(re.findall(r"^(\w+): python (.+)$", procfile.read_text(), re.MULTILINE))
