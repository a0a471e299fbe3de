"""Excel workbooks."""

from collections.abc import Mapping

import fastexcel
import polars as pl

from common.errors import InputError
from training.data.columns import Layout
from training.data.formats.grid import Grid
from training.data.formats.header import below_header, find_header, sample_of


def read_xlsx(data: bytes, layout: Layout, chosen: Mapping[str, str]) -> Grid:
    """The one visible sheet with rows or, of several, the one whose header fits the input."""
    sheets = {}
    try:
        book = fastexcel.read_excel(data)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.height:
                cells = pl.DataFrame(sheet).select(cells=pl.concat_list(pl.all().fill_null("")))
                sheets[name] = cells.with_row_index("line", 1)
    except fastexcel.FastExcelError as error:
        raise InputError(str(error).partition("\n")[0]) from None
    fitting = [n for n, rows in sheets.items() if find_header(sample_of(rows), layout, chosen)]
    if len(names := fitting or list(sheets)) != 1:
        raise InputError(f"it has the sheets {names}: save the one to read as a file of its own")
    return below_header(sheets[names[0]], layout, chosen, f"Excel, sheet {names[0]!r}")
