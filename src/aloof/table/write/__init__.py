"""The input again, with the added columns, in any format.

`writers` picks the format: `text`, `columnar` or `workbook`. Each writes `OutputBatch`es. A cell is
converted (`as_numbers`, `table.cell_text`) only where converting back gives it again.
"""
