"""Runs the deterministic simulation."""

import logging
import multiprocessing
import traceback
from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from rich.progress import track

from sandbox.simulation import ViolationError
from sandbox.simulation.world import World


class Command(BaseCommand):
    help = "Plays seeded days of trading, crashes and faults through the RMS, the gateway's rules and the exchange."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--seeds", type=int, default=2000, help="how many to play")
        parser.add_argument("--first", type=int, default=0, help="the first seed")

    def handle(self, *args: Any, seeds: int, first: int, **options: Any) -> str:
        logging.disable(logging.ERROR)  # the faults are meant
        covered, failures = Counter[str](), 0
        with multiprocessing.Pool() as pool:
            results = pool.imap(_play, range(first, first + seeds), chunksize=5)
            for result in track(results, "Simulating", total=seeds):
                if isinstance(result, str):
                    failures += 1
                    self.stdout.write(result)
                else:
                    covered += result
        self.stdout.write(", ".join(f"{name} {count}" for name, count in sorted(covered.items())))
        if failures:
            raise CommandError(f"{failures} of {seeds} seeds failed. Replay one with --first SEED --seeds 1.")
        return f"All {seeds} seeds passed."


def _play(seed: int) -> Counter[str] | str:
    try:
        return World(seed).play()
    except ViolationError as violation:
        return f"Seed {seed}: {violation}"
    except Exception:
        return f"Seed {seed}: {traceback.format_exc()}"
