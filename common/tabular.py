"""Reads tabular files, plain, gzipped or zipped, as an exchange ships them or a spreadsheet saves them."""

import csv
import gzip
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, NamedTuple, cast

MAX_BYTES = 128 * 1024 * 1024
MAX_LINES = 1_000_000
MAX_LINE_LENGTH = 16 * 1024
MAX_TITLE_LINES = 20
CODE = re.compile(r"[A-Za-z0-9][ -~]{0,59}")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

_DELIMITERS = ",;\t|"
_DATE_FORMATS = (
    *("%Y-%m-%d", "%b-%d-%Y", "%B-%d-%Y"),
    *(f"{start}-{year}" for start in ("%d-%m", "%m-%d", "%d-%b", "%d-%B") for year in ("%Y", "%y")),
)
_PLAIN_NUMBER = re.compile(r"-?(\d{1,18}(\.\d{0,18})?|\.\d{1,18})([eE][-+]?\d{1,2})?", re.ASCII)
_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}(,\d{2,3}){0,5},\d{3}(\.\d{1,18})?", re.ASCII)
_THOUSANDS_OR_FRACTION = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


class Size(NamedTuple):
    """The size of a file once it is unpacked."""

    bytes: int
    lines: int


class FileError(Exception):
    """A file is refused. The message gives the cause, and the row if there is one."""


class HeadingsError(FileError):
    """A file has none of the headings that it may have."""


class Row:
    """One row's cells, by heading. Each method raises `FileError` for a cell that it cannot read."""

    __slots__ = ("_cells", "_columns", "_comma_separated", "line")

    def __init__(self, line: int, cells: list[str], columns: dict[str, int], comma_separated: bool) -> None:
        self.line = line
        self._cells = cells
        self._columns = columns
        self._comma_separated = comma_separated

    @property
    def headings(self) -> Collection[str]:
        """The headings that were asked for, and any others as the file spells them."""
        return self._columns.keys()

    @property
    def width(self) -> int:
        return len(self._cells)

    def under(self, columns: Sequence[str]) -> "Row":
        """Returns the same cells under other column names, for a record of another type."""
        return Row(self.line, self._cells, {name: at for at, name in enumerate(columns)}, self._comma_separated)

    def text(self, column: str) -> str:
        try:
            return self._cells[self._columns[column]].strip()
        except IndexError:
            raise FileError(f"Row {self.line} has no cell for `{column}`: is the file cut short?") from None

    def code(self, column: str) -> str:
        """Reads a symbol, a series or the like, in capitals."""
        text = self.text(column)
        if not CODE.fullmatch(text):
            raise self.refusal(column, "must be 1 to 60 printable ASCII characters, a letter or digit first")
        return text.upper()

    def remark(self, column: str) -> str:
        """Reads free text, as one line."""
        text = " ".join(self.text(column).split())
        if CONTROL.search(text):
            raise self.refusal(column, "has control characters")
        return text

    def percent(self, column: str, *, most: int = 100) -> Decimal:
        text = self.text(column).removesuffix("%").rstrip()
        try:
            number = _number(text, self._comma_separated)
        except ValueError as error:
            raise self.refusal(column, str(error)) from None
        if not 0 <= number <= most:
            raise self.refusal(column, f"must be a percentage from 0 to {most}")
        return number

    def number(self, column: str, *, blank: Decimal | None = None) -> Decimal:
        text = self.text(column)
        if not text and blank is not None:
            return blank
        try:
            return _number(text, self._comma_separated)
        except ValueError as error:
            raise self.refusal(column, str(error)) from None

    def whole(self, column: str) -> int:
        text = self.text(column)
        if len(text) <= 18 and text.isdecimal():
            return int(text)
        number = self.number(column)
        # A spreadsheet that gives a long id an exponent has dropped its last digits.
        if number != int(number) or "e" in text.lower():
            raise self.refusal(column, "is not a whole number written in full")
        return int(number)

    def given_date(self, column: str) -> date:
        if (day := self.date(column)) is None:
            raise self.refusal(column, "must be given")
        return day

    def date(self, column: str) -> date | None:
        text = self.text(column)
        try:
            return read_date(text) if text else None
        except ValueError as error:
            raise self.refusal(column, str(error)) from None

    def refusal(self, column: str, cause: str) -> FileError:
        return FileError(f"Row {self.line}: `{column}` {self.text(column)[:80]!r} {cause}.")


def read_rows(
    path: Path,
    *layouts: Sequence[str],
    most: Size | None = None,
    known_as: Mapping[str, str] | None = None,
    by_spelling: bool = False,
) -> Iterator[Row]:
    """Yields the rows under the first layout found. Headings may be in any order or case, among others, below a title.

    `known_as` gives a heading another name, by which its cells can be asked for. With `by_spelling`, of headings that
    differ only in case the one that is spelled as in the layout counts.
    """
    with opened(path, most=most) as stream:
        lines = _lines(stream)
        heading_line, delimiter, written, headings = _find_headings(lines, layouts, by_spelling)
        found = _plain_headings(written, headings if by_spelling else ())
        columns = {heading: found.index(_plain(heading)) for heading in headings}
        needed = max(columns.values()) + 1
        others = {name: index for index, name in enumerate(written) if name and index not in columns.values()}
        columns |= {name: columns[heading] for heading, name in (known_as or {}).items()}
        yield from _rows(lines, heading_line, delimiter, others | columns, needed, len(found))


def read_records(path: Path, columns: Sequence[str], first_cell: str) -> Iterator[Row]:
    """Yields the rows of a file that has no headings, from the one that begins with `first_cell`."""
    start = re.compile(rf'[ "]*{re.escape(first_cell)}[ "]*([{_DELIMITERS}])')
    with opened(path) as stream:
        lines = _lines(stream)
        for skipped, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES)):
            if match := start.match(line):
                places = {column: index for index, column in enumerate(columns)}
                yield from _rows(itertools.chain([line], lines), skipped, match[1], places, 1, len(columns))
                return
    raise FileError(f"The file has no first record, beginning with {first_cell}: is it the right kind of file?")


def read_unheaded(path: Path, columns: Sequence[str], *, dated_by: str) -> Iterator[Row]:
    """Yields the rows of a file that may or may not have headings, from the first with a digit in its date column."""
    places = {column: index for index, column in enumerate(columns)}
    with opened(path) as stream:
        lines = _lines(stream)
        for skipped, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES)):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                if len(cells) >= len(columns) and re.search(r"\d", cells[places[dated_by]]):
                    rest = itertools.chain([line], lines)
                    yield from _rows(rest, skipped, delimiter, places, len(columns), len(columns))
                    return
    raise FileError(f"The file has no row of {', '.join(columns)}: is it the right kind of file?")


def read_titled(path: Path, title: re.Pattern[str], columns: Sequence[str]) -> tuple[re.Match[str], list[Row]]:
    """Reads a short file that has a title line in place of headings. Returns the title's match, and the rows below."""
    with opened(path, most=Size(1024 * 1024, 10_000)) as stream:
        lines = list(_lines(stream))
    for skipped, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        if match := title.search(line):
            below = lines[skipped:]
            delimiter = max(_DELIMITERS, key="".join(below).count)
            places = {column: index for index, column in enumerate(columns)}
            return match, list(_rows(iter(below), skipped, delimiter, places, 1, len(columns)))
    raise FileError("The file lacks the title line that this kind begins with: is it the right kind of file?")


def _rows(
    lines: Iterator[str], skipped: int, delimiter: str, columns: dict[str, int], needed: int, width: int
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            line = skipped + reader.line_num
            if not (cells and (cells[0].strip() or "".join(cells).strip())):
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                cause = "is the file cut short?" if len(cells) < needed else "does a value need quotes?"
                raise FileError(f"Row {line} has {len(cells)} cells under {width} headings: {cause}")
            yield Row(line, cells, columns, delimiter == ",")
    except csv.Error as error:
        raise FileError(f"Row {skipped + reader.line_num} is badly quoted or cut short: {error}.") from None


@contextmanager
def opened(path: Path, *, is_table: bool = True, most: Size | None = None) -> Iterator[IO[bytes]]:
    """Opens a file, unpacked, after reading it once to check that it is whole and within the limits."""
    with ExitStack() as stack:
        try:
            stream = _unpacked(stack.enter_context(path.open("rb")), stack)
            _check_size(stream, is_table, most or Size(MAX_BYTES, MAX_LINES))
            stream.seek(0)
        except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, NotImplementedError, UnicodeError) as error:
            raise FileError(f"The archive is damaged or cut short ({error}).") from None
        except OSError as error:
            raise FileError(f"The file cannot be read: {error.strerror or error}.") from None
        yield stream


def _unpacked(file: IO[bytes], stack: ExitStack) -> IO[bytes]:
    magic = file.read(4)
    file.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file)))
    if magic != b"PK\x03\x04":
        return file
    archive = stack.enter_context(zipfile.ZipFile(file))
    members = [each for each in archive.infolist() if not each.is_dir() and not each.filename.startswith("__MACOSX/")]
    if len(members) != 1:
        raise FileError(f"The archive holds {len(members)} files, not one. If it is a workbook, save it as CSV.")
    # zipfile unpacks the other methods with no bound on the output.
    if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or members[0].flag_bits & 1:
        raise FileError("The archive is encrypted or packed in an unusual way. Unpack it first.")
    return stack.enter_context(archive.open(members[0]))


def _check_size(stream: IO[bytes], is_table: bool, most: Size) -> None:
    size = lines = 0
    while chunk := stream.read(1024 * 1024):
        size += len(chunk)
        lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
        if size > most.bytes or (is_table and lines > most.lines):
            raise FileError(f"The file holds more than {most.bytes >> 20} MB or {most.lines:,} rows.")


def _lines(stream: IO[bytes]) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise FileError(f"Row {number} is longer than {MAX_LINE_LENGTH:,} characters: is this a table?")
            yield line
    except UnicodeDecodeError:
        raise FileError("The file is not UTF-8 text. Save it as CSV UTF-8.") from None


def _find_headings(
    lines: Iterator[str], layouts: Sequence[Sequence[str]], by_spelling: bool
) -> tuple[int, str, list[str], Sequence[str]]:
    fewest_missing = list(layouts[0])
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES), 1):
        for headings, delimiter in itertools.product(layouts, _DELIMITERS):
            written = [cell.strip().strip('"').strip() for cell in line.split(delimiter)]
            found = _plain_headings(written, headings if by_spelling else ())
            missing = [heading for heading in headings if _plain(heading) not in found]
            if missing:
                fewest_missing = min(fewest_missing, missing, key=len)
            elif repeated := [heading for heading in headings if found.count(_plain(heading)) > 1]:
                raise FileError(f"Row {number} has the heading `{repeated[0]}` twice.")
            else:
                return number, delimiter, written, headings
    raise HeadingsError(f"The file lacks the headings {', '.join(fewest_missing)}: is it the right kind of file?")


def _plain_headings(written: list[str], preferred: Sequence[str]) -> list[str]:
    """Returns the headings in plain form, with a blank for each that is another spelling of a preferred one."""
    taken = {_plain(heading) for heading in preferred if heading in written}
    plain = map(_plain, written)
    return ["" if each in taken and cell not in preferred else each for cell, each in zip(written, plain, strict=True)]


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


@lru_cache(maxsize=4096)
def _number(text: str, comma_separated: bool) -> Decimal:
    # Spreadsheets that write a decimal comma never separate cells with commas.
    if not comma_separated and _THOUSANDS_OR_FRACTION.fullmatch(text):
        raise ValueError("could be thousands or a fraction; save the file with commas between the cells")
    if _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(",", "")
    elif not comma_separated:
        text = text.replace(",", ".")
    if not _PLAIN_NUMBER.fullmatch(text):
        raise ValueError("is not a number such as 1500.05")
    return Decimal(text)


class AmbiguousDateError(ValueError):
    """A date that could have its day or its month first."""


@lru_cache(maxsize=4096)
def read_date(text: str) -> date:
    """Parses a date in any common format. Raises `ValueError` if it is invalid or ambiguous."""
    dashed = re.sub(r"[/., ]+", "-", re.sub(r"[ T]0?0:00(:00)?$", "", text))
    readings = set()
    for form in _DATE_FORMATS:
        with suppress(ValueError):
            readings.add(datetime.strptime(dashed, form).date())  # noqa: DTZ007 - only the date is kept
    if not readings:
        raise ValueError("is not a date; write it as YYYY-MM-DD")
    if len(readings) > 1:
        raise AmbiguousDateError("could have the day or the month first; write it as YYYY-MM-DD")
    return readings.pop()
