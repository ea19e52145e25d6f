"""A small book, as an old system might export it."""

from django.core.files.uploadedfile import SimpleUploadedFile

from backoffice.imports.contents import Totals
from backoffice.imports.reading import HEADINGS

FUTURE = "NIFTY27JANFUT"
CLIENTS = (
    "IM1,Imported Client 1,im1@clients.example,+91 00000 00001,DEMOX0001X,1 Demo Street,Demo State,0000000000000001,"
    'NSE BSE NFO,yes,,DEMO0000001,000123456789,"12,34,567.50"',
    "im2,आयातित ग्\u200dराहक 2,,,,,,'0000000000000002,NSE,no,Standard,,,-500",
)
HOLDINGS = ("IM1,NSE,INFY,2024-03-15,60,84000", "IM1,NSE,INFY,,40,60000.40", "IM2,nse,infy,15-Jan-2020,5,0")
POSITIONS = (f"IM1,NFO,{FUTURE},,25000,-65,1631500", "IM1,NSE,INFY,,,10,15000")
TOTALS = Totals(clients=2, cash_paise=12_34_067_50, shares=105, cost_paise=1_44_000_40, open_quantity=75)
TYPED_TOTALS = {
    "total_clients": "2",
    "total_cash": "12,34,067.50",
    "total_shares": "105",
    "total_cost": "144000.4",
    "total_open": "75",
}


def texts(**rows):
    rows = {"clients": CLIENTS, "holdings": HOLDINGS, "positions": POSITIONS} | rows
    return {part: "\n".join([",".join(HEADINGS[part]), *lines, ""]) for part, lines in rows.items()}


def write(folder, **rows):
    for part, text in (files := texts(**rows)).items():
        (folder / f"{part}.csv").write_text(text)
    return {part: folder / f"{part}.csv" for part in files}


def upload(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
