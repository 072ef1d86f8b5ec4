"""Rows saved as each kind of workbook, by libraries that share nothing with aloof's reader."""

import io
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd
import xlsxwriter
import xlwt
from pyxlsbwriter import XlsbWriter


def xlsx(rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


def xls(rows):
    file, book = io.BytesIO(), xlwt.Workbook()
    sheet, day = book.add_sheet("Sheet1"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for number, row in enumerate(rows):
        for place, value in enumerate(row):
            sheet.write(number, place, value, *[day] * isinstance(value, date))
    book.save(file)
    return file.getvalue()


def xlsb(rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsb")
        with XlsbWriter(str(path)) as book:
            book.add_sheet("Sheet1")
            book.write_sheet(rows)
        return path.read_bytes()


def ods(rows):
    file = io.BytesIO()
    pd.DataFrame(rows).to_excel(file, engine="odf", header=False, index=False)
    return file.getvalue()


WORKBOOKS = {save.__name__: save for save in (xlsx, xls, xlsb, ods)}
