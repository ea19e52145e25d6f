"""Installs conda-forge packages into the cache, once per machine."""

import asyncio
import fcntl
import os
from collections.abc import Sequence
from pathlib import Path

import platformdirs


class InstallError(Exception):
    """conda-forge could not be reached, or the cache could not be written."""


def installed(name: str, packages: Sequence[str], *, what: str) -> Path:
    """Installs `packages` if needed and returns their folder. `name` must change whenever they do."""
    # Root's home is closed to the user that runs Postgres, so root installs for the whole machine.
    cache = platformdirs.site_cache_path("kite") if os.geteuid() == 0 else platformdirs.user_cache_path("kite")
    prefix = cache / name
    if not (prefix / ".complete").exists():
        umask = os.umask(0o022)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with (cache / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not (prefix / ".complete").exists():  # another process may have had the lock
                    print(f"Installing {what} from conda-forge into {prefix} (once)...", flush=True)
                    asyncio.run(_install(packages, prefix))
                    (prefix / ".complete").touch()
        except Exception as error:  # rattler's errors have no common base
            raise InstallError(f"Could not install {what} ({error})") from error
        finally:
            os.umask(umask)
    return prefix


async def _install(packages: Sequence[str], prefix: Path) -> None:
    import rattler  # noqa: PLC0415 - large, and needed once per machine

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
