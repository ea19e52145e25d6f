"""Puts the market model beside NSE's prices, and with --fit works its parameters out afresh."""

import argparse
import json
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table

from benchmarks.market_model import days, fit, premiums, sellers
from common.tabular import FileError
from sandbox.market_model.errors import ModelError
from sandbox.market_model.parameters import FILE, FITTED, Parameters


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench market_model", description=__doc__)
    parser.add_argument("folder", type=Path, help="has nifty50_daily.csv, india_vix_daily.csv and F&O bhavcopies")
    parser.add_argument("--fit", action="store_true", help="first fit the parameters, and save them")
    arguments = parser.parse_args(argv)
    try:
        history = days.read(arguments.folder)
        chains = premiums.read(arguments.folder, history)
    except (FileError, ModelError) as error:
        parser.error(str(error))
    parameters = FITTED
    if arguments.fit:
        parameters = fit.fit(history, chains)
        Path(str(FILE)).write_bytes(_text(parameters))

    market, model = days.figures(history.prices, history.vixes), days.modelled(parameters).mean(axis=0)
    _show(
        ["Day to day", "NSE", "Model"],
        ([name, f"{market[name]:.2f}", f"{ours:.2f}"] for name, ours in zip(market, model, strict=True)),
    )
    for chain in chains:
        _show([f"{chain.day}: NSE, model", *premiums.HEADINGS], premiums.side_by_side(chain, parameters))
    results = {name: sellers.result(parameters, width) for name, width in sellers.WIDTHS.items()}
    _show(
        ["Sold at 09:20, bought at 15:15", "Premium", "Mean profit", "Its standard error", "Days won, %"],
        ([name, *(f"{figure:.1f}" for figure in result)] for name, result in results.items()),
    )
    summary = {
        "median_premium_error_percent": round(premiums.median_error(chains, parameters), 1),
        "straddle_profit": round(results["Straddle"].mean, 2),
    }
    print(json.dumps(summary))
    return 0


def _text(parameters: Parameters) -> bytes:
    """JSON with a line for each parameter, and for each horizon's smiles."""
    return re.sub(rb',(?="|\[\[)', b",\n", msgspec.json.encode(parameters)) + b"\n"


def _show(headings: list[str], rows: Iterable[list[str]]) -> None:
    table = Table(*headings)
    for row in rows:
        table.add_row(*row)
    Console(width=150).print(table)
