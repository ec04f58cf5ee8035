"""The formulas as an Excel workbook, whose cells have their names already."""

from datetime import datetime
from io import BytesIO

from panelsift.base.text import visible
from panelsift.models.model import Model
from panelsift.reports.assay.formulas import Spreadsheet

_SHEET = "Panel"


def workbook_of(model: Model, spreadsheet: Spreadsheet) -> bytes:
    """It opens with the model's first test vector filled in. Users' names are written as text, never as formulas."""
    from xlsxwriter import Workbook

    stream = BytesIO()
    with Workbook(stream, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}) as book:
        # A fixed date, so that a model always gives the same bytes.
        book.set_properties({"comments": f"panelsift model {model.sha256}", "created": datetime(2000, 1, 1)})
        sheet, to_fill = book.add_worksheet(_SHEET), book.add_format({"bg_color": "#FDF6E7", "border": 1})
        sheet.set_column(0, 1, 26)
        sheet.set_column(2, 2, 60)
        sheet.write_row(
            0, 0, ["Name", "Value", "Type one specimen into the shaded cells"], book.add_format({"bold": 1})
        )
        example = model.test_vectors[0].values if model.test_vectors else [None] * len(spreadsheet.inputs)
        for row, ((feature, name), value) in enumerate(zip(spreadsheet.inputs.items(), example, strict=True), start=1):
            sheet.write_row(row, 0, [name, None, visible(feature)])
            sheet.write(row, 1, value, to_fill)
        for row, formula in enumerate(spreadsheet.formulas, start=1 + len(spreadsheet.inputs)):
            sheet.write_row(row, 0, [formula.name, None, visible(formula.meaning)])
            sheet.write_formula(row, 1, visible(formula.text), None, "")  # with no stored value, it is calculated
        for row, name in enumerate([*spreadsheet.inputs.values(), *(one.name for one in spreadsheet.formulas)], 2):
            book.define_name(name, f"={_SHEET}!$B${row}")
    return stream.getvalue()
