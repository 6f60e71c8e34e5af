"""Excel and OpenDocument spreadsheets, through calamine."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from docembed.errors import DocembedError
from docembed.io.content import open_zip
from docembed.io.document import Document
from docembed.io.readers.header import Record, name_cells
from docembed.io.readers.input_file import InputFile
from docembed.io.readers.rows import Row, convert_rows
from docembed.io.report import ReadReport, SkipError, SkipReason

# calamine allocates 32 bytes for each cell between the first and the last filled one.
MAX_EMPTY_CELLS = 10_000_000
_MAX_EMPTY_RATIO = 20  # a larger sheet is accepted with up to this many empty cells per filled cell
_REMEDY = "Delete any stray cells far from the table, or save it as CSV"
_FILLED_XLSX_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^>/]*>(?!</)')
_ODS_ROW_OR_CELL = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(?=[\s/>])([^>]*)>")
_ODS_REPEAT_COUNT = re.compile(rb'-repeated="(\d{1,18})"')
_READ_SIZE = 1 << 20


def read_workbook(file: InputFile) -> Iterator[Document]:
    """Read the sheets that contain text. If there are several, an id includes the sheet name."""
    sheets = _load_sheets(file)
    usable = sheets
    if len(sheets) > 1:
        errors = {
            name: error for name, records in sheets.items() if (error := _find_error(file, name, records))
        }
        usable = {name: records for name, records in sheets.items() if name not in errors}
        usable = usable or dict([max(sheets.items(), key=lambda item: len(item[1]))])  # raises its error
        for name in (name for name in errors if name not in usable):
            file.report.skipped[SkipReason.TABLE_WITHOUT_TEXT] += 1
            file.report.notes.append(f"{file.id}: skipped the sheet {name!r}: {errors[name]}")
    if not usable:
        raise SkipError(SkipReason.EMPTY)
    for name, records in usable.items():
        sheet_file = replace(file, id=f"{file.id}#{name}", in_directory=True) if len(usable) > 1 else file
        yield from _convert_sheet(sheet_file, name, records)


def _convert_sheet(file: InputFile, name: str, records: list[Record]) -> Iterator[Document]:
    unit = f"sheet {name!r}, row"
    rows: Iterator[Row] = name_cells(records, file, unit, "name the column")
    return convert_rows(file, rows, unit, skip_empty=True)


def _find_error(file: InputFile, name: str, records: list[Record]) -> str | None:
    """Return why a sheet, such as one of totals, gives no documents."""
    try:
        documents = _convert_sheet(replace(file, in_directory=True, report=ReadReport()), name, records)
        return None if list(islice(documents, 1)) else "it has no rows"
    except (SkipError, DocembedError) as error:
        return str(error)


def _load_sheets(file: InputFile) -> dict[str, list[Record]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = io.BytesIO(file.read_bytes())
    if zipfile.is_zipfile(content):
        _check_sheet_sizes(content)
    content.seek(0)
    book, sheets = CalamineWorkbook.from_filelike(content), {}
    for metadata in book.sheets_metadata:
        if metadata.visible != SheetVisibleEnum.Visible:
            file.report.skipped[SkipReason.HIDDEN_SHEET] += 1
            file.report.notes.append(f"{file.id}: skipped the hidden sheet {metadata.name!r}.")
            continue
        try:
            sheet = book.get_sheet_by_name(metadata.name, load_merged_cells=False)
        except CalamineError as error:
            file.report.problems.append(
                f"{file.id}: its sheet {metadata.name!r} cannot be read ({error}). {_REMEDY}"
            )
            continue
        rows = enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0])
        records: list[Record] = [
            (number, list(map(_format_cell, cells))) for number, cells in rows if cells.count("") < len(cells)
        ]
        if records := [record for record in records if any(record[1])]:
            sheets[metadata.name] = records
    return sheets


def _format_cell(cell: Any) -> str:
    """Format a value as it would appear in a CSV export."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return str(cell.isoformat() if hasattr(cell, "isoformat") else cell)


def _check_sheet_sizes(content: IO[bytes]) -> None:
    """Measure each sheet before calamine allocates it. A sheet's declared dimension is not reliable."""
    with open_zip(content) as archive:
        for name in archive.namelist():
            if (is_ods := name == "content.xml") or re.search(r"worksheets/[^/]+\.xml$", name):
                with archive.open(name) as stream:
                    (_check_ods_sheets if is_ods else _check_xlsx_sheet)(_iter_xml_chunks(stream))


def _check_empty_cells(cell_count: int, filled_count: int) -> None:
    if cell_count - filled_count > max(MAX_EMPTY_CELLS, _MAX_EMPTY_RATIO * filled_count):
        raise DocembedError(
            f"a sheet spans more than the limit of {MAX_EMPTY_CELLS:,} empty cells. {_REMEDY}"
        )


def _iter_xml_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield chunks that do not split a tag."""
    remainder = b""
    while block := stream.read(_READ_SIZE):
        chunk, bracket, remainder = (remainder[-_READ_SIZE:] + block).rpartition(b">")
        yield chunk + bracket


def _check_xlsx_sheet(chunks: Iterator[bytes]) -> None:
    columns, row_count, filled_count = {b"A"}, 0, 0
    for chunk in chunks:
        if cells := _FILLED_XLSX_CELL.findall(chunk):
            letters, numbers = zip(*cells, strict=True)
            columns.update(letters)
            row_count, filled_count = max(row_count, *map(int, set(numbers))), filled_count + len(cells)
    last_column = max(columns, key=lambda letters: (len(letters), letters))
    column_count = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(last_column[::-1]))
    _check_empty_cells(row_count * column_count, filled_count)


def _check_ods_sheets(chunks: Iterator[bytes]) -> None:
    """A repeated cell counts as filled only once."""
    row = column = row_count = column_count = filled_count = 0
    for chunk in chunks:
        for tag, attributes in _ODS_ROW_OR_CELL.findall(chunk):
            repeat_count = int(match[1]) if (match := _ODS_REPEAT_COUNT.search(attributes)) else 1
            if tag == b"table":
                row = row_count = column_count = filled_count = 0
            elif tag == b"table-row":
                row, column = row + repeat_count, 0
            else:
                column += repeat_count
                if b"value-type" in attributes:
                    row_count, column_count, filled_count = row, max(column_count, column), filled_count + 1
                    _check_empty_cells(row_count * column_count, filled_count)
