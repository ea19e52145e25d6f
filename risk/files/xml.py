"""Reads a large XML file piece by piece, in bounded memory, with no DTD and so no entities."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers import expat

from common.tabular import FileError, opened

CHUNK_BYTES = 64 * 1024
MAX_DEPTH = 32
MAX_HELD_ELEMENTS = 1_000_000


def read_elements(path: Path, root: str, tags: Collection[str]) -> Iterator[Element]:
    """Yields each element with one of `tags`, once it is whole. It is emptied when the next is asked for."""
    depth = held = 0
    for events in _events(path):
        for event, element in events:
            if event == "start":
                if not depth and element.tag != root:
                    raise FileError(f"The file holds <{element.tag[:40]}>, not <{root}>: is it the right kind of file?")
                depth += 1
                held += 1
                if depth > MAX_DEPTH or held > MAX_HELD_ELEMENTS:
                    raise FileError(f"The XML is over {MAX_DEPTH} deep, or a part has {MAX_HELD_ELEMENTS:,} elements.")
            else:
                depth -= 1
                if element.tag in tags:
                    yield element
                    held -= len(list(element.iter())) - 1
                    element.clear()


def _events(path: Path) -> Iterator[list[tuple[str, Element]]]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    with opened(path, is_table=False) as stream:
        try:
            # A DTD comes before the root element, which has to begin in the first chunk.
            chunk = stream.read(CHUNK_BYTES)
            prolog = expat.ParserCreate()
            prolog.StartDoctypeDeclHandler = _refuse_doctype
            prolog.Parse(chunk)
            while chunk:
                parser.feed(chunk)
                events = cast(list[tuple[str, Element]], list(parser.read_events()))
                if not events and len(chunk) == CHUNK_BYTES:
                    raise FileError(f"The XML runs for {CHUNK_BYTES >> 10} KB without an element.")
                yield events
                chunk = stream.read(CHUNK_BYTES)
            parser.close()
        except (ParseError, expat.ExpatError, LookupError, ValueError) as error:
            raise FileError(f"The file is not whole XML ({error}): is it cut short, or another kind of file?") from None


def _refuse_doctype(*_: object) -> None:
    raise FileError("The XML has a DOCTYPE, which could define entities. An exchange's file has none.")
