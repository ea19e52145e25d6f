"""Puts the built terminal in the wheel, so that an installed copy needs no Node."""

import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        subprocess.run([sys.executable, "-m", "dashboard.bundle"], cwd=self.root, check=True)
        build_data["artifacts"].append("/dashboard/static")
