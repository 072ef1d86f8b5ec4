import pytest

from aloof.table import TableOptions, read_table, type_cells
from aloof.table.read.batches import open_file


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, name="table.csv", schema=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, TableOptions(**options), schema)

    return read


@pytest.fixture
def in_batches():
    """The tables of an input that is read some rows at a time, with the roles of the whole."""

    def in_batches(path, rows=16):
        schema, source = read_table(path).schema, open_file(path, TableOptions(), None, None)
        return [type_cells(read(), TableOptions(), schema, "npy") for read in source.batches(rows)]

    return in_batches
