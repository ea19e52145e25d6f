"""Renders contract notes as signed PDFs, with one Typst compiler.

Typst needs about 130 kB for each row of a table, so a long note is rendered a few pages at a time and then merged.
"""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import typst
from pyhanko.pdf_utils.reader import PdfFileReader

from accounts.models import Broker
from common.errors import UnavailableError
from settlement.documents import certificate, fonts, layout
from settlement.documents.layout import Block, Listing
from settlement.documents.signing import DocumentSigner
from settlement.models import ContractNote

TEMPLATE = "note.typ"
# These follow from the template.
ROWS_PER_PAGE = 59
LETTER_MM, DIGIT_MM, PADDING_MM = 1.6, 1.42, 2.4

ROWS_PER_PART = 3 * ROWS_PER_PAGE


class PdfRenderer:
    def __init__(self, broker: Broker, folder: Path) -> None:
        """`folder` must be empty. It will hold the only files that Typst may read."""
        self.broker = broker
        self._sign = DocumentSigner(certificate.load())
        self._letterhead = {**layout.letterhead(broker), "has_logo": bool(broker.logo)}
        (folder / TEMPLATE).write_bytes(files(__package__).joinpath(TEMPLATE).read_bytes())
        if broker.logo:
            with broker.logo.open() as logo:
                (folder / "logo.png").write_bytes(logo.read())
        self._compiler = typst.Compiler(folder / TEMPLATE, font_paths=_fonts())

    def print(self, note: ContractNote, password: str) -> bytes:
        return self._sign(self._typeset(note), password)

    def _typeset(self, note: ContractNote) -> Iterator[PdfFileReader]:
        supersedes = note.supersedes.number if note.supersedes else None
        parts = _in_parts(layout.blocks(note.figures, number=note.number, supersedes=supersedes, client=note.client))
        terms = {
            "broker": self._letterhead,
            "title": f"Contract note {note.number}",
            "footer": f"Contract note {note.number} of {layout.date_text(note.trade_date)}, for {note.client_id}",
            "is_whole": len(parts) == 1,
        }
        pages = 0
        for blocks in parts:
            part = msgspec.json.encode({**terms, "pages_before": pages, "blocks": blocks}).decode()
            pdf: Any = self._compiler.compile(sys_inputs={"part": part}, pdf_tags=False)
            reader = PdfFileReader(BytesIO(pdf))
            pages += reader.root["/Pages"]["/Count"]
            yield reader


def _fonts() -> typst.Fonts:
    folder = fonts.folder()
    found = typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=[str(folder)])
    families = found.families()
    if "Noto Sans" not in families or not {"Noto Sans Devanagari", "Noto Serif Devanagari"}.intersection(families):
        raise UnavailableError("NO_FONTS", f"Contract notes need Noto Sans and a Noto Devanagari font in {folder}.")
    return found


def _in_parts(blocks: Iterable[Block]) -> list[list[Block]]:
    """Splits the blocks into parts to render. A table too long for one starts a page, and is cut between pages."""
    parts: list[list[Block]] = [[]]
    rows = 0
    for block in blocks:
        if not isinstance(block, Listing):
            parts[-1].append(block)
            continue
        widths = _widths(block)
        for start in range(0, len(block.rows), ROWS_PER_PART):
            piece = block.rows[start : start + ROWS_PER_PART]
            if len(block.rows) > ROWS_PER_PART or rows > ROWS_PER_PART:
                parts.append([])
                rows = 0
            parts[-1].append(msgspec.structs.replace(block, rows=piece, widths_mm=widths))
            rows += len(piece)
    return parts


def _widths(listing: Listing) -> list[float]:
    """Estimates column widths by counting characters. Having Typst measure each cell would double the time."""
    widths = []
    for place, (title, *cells) in enumerate(zip(listing.columns, *listing.rows, strict=True)):
        widest = max(cells, key=len)
        digits = len(widest) if place >= listing.text_columns else sum(map(str.isdigit, widest))
        content = DIGIT_MM * digits + LETTER_MM * (len(widest) - digits)
        widths.append(max(content, DIGIT_MM * max(map(len, title.split("\n")))) + PADDING_MM)
    return widths
