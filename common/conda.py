"""Programs that are not Python packages, installed from conda-forge on first use. No Django here."""

import asyncio
import fcntl
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs


class InstallError(Exception):
    pass


def programs(installation: str, packages: Sequence[str], title: str) -> Path:
    """The folder that holds the programs of `packages`. Every checkout on the machine shares it."""
    # Root's home is closed to the user that runs Postgres, so root installs for the whole machine.
    cache = platformdirs.site_cache_path("kite") if os.geteuid() == 0 else platformdirs.user_cache_path("kite")
    prefix = cache / installation
    if not (prefix / ".complete").exists():
        umask = os.umask(0o022)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with (cache / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                print(f"Installing {title} from conda-forge into {prefix} (once)...", file=sys.stderr, flush=True)
                asyncio.run(_install(prefix, packages, title))
                (prefix / ".complete").touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


async def _install(prefix: Path, packages: Sequence[str], title: str) -> None:
    import rattler  # noqa: PLC0415 - large, and needed once per machine

    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
    except Exception as error:  # rattler's errors have no common base
        raise InstallError(f"Could not install {title} ({error})") from error
