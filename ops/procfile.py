"""The broker's processes. The demo and the systemd units both come from the Procfile, so neither can drift from it."""

import re
from pathlib import Path

WITH_STANDBYS = ("rms", "gateway", "feed", "triggers")


def python_arguments() -> dict[str, str]:
    """What follows `python` on each line, as shell text. A wheel has its copy of the Procfile beside this file."""
    here = Path(__file__).parent
    procfile = here / "Procfile" if (here / "Procfile").exists() else here.parent / "Procfile"
    return dict(re.findall(r"^(\w+): python (.+)$", procfile.read_text(), re.MULTILINE))
