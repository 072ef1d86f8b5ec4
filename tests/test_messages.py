import ast
import pickle
import re
from pathlib import Path

import pytest

import aloof
from aloof.errors import AloofError
from aloof.messages import Listing, Message, Option, Row, Tally, merge_notes


def bad_cells(column, cells):
    listed = [Message("cell", "{text!r} in row {row}", text=t, row=Row(row)) for row, t in cells]
    return Message(
        "bad-cells",
        "{column!r} has {count}: {cells}. See `na_values`.",
        column=column,
        count=Tally(len(cells)),
        cells=Listing(listed, total=len(cells), most=2),
    )


def test_users_text_is_never_taken_for_an_option_a_field_or_a_row():
    note = bad_cells("date_order", [(0, "see row 7 {x} `top`")]).renumbered(lambda row: row + 10)
    start = "'date_order' has 1: 'see row 7 {x} `top`' in row 11. See "
    assert note.spell() == start + "na_values."
    assert note.spell(as_flags=True) == start + "--na-values."


def test_the_notes_of_batches_merge_by_column():
    first, later = [(0, "a")], [(5, "b"), (6, "c")]
    merged = merge_notes([bad_cells("s1", first), bad_cells("s2", first), bad_cells("s1", later)])
    assert list(map(str, merged)) == list(
        map(str, [bad_cells("s1", first + later), bad_cells("s2", first)])
    )


@pytest.mark.parametrize(
    ("option", "flag", "keyword"),
    [
        (Option("na_values", "-200"), "--na-values=-200", "na_values='-200'"),
        (Option("roles", "a b=id"), "--roles 'a b=id'", "roles='a b=id'"),
        (Option("header", False), "--no-header", "header=False"),
    ],
)
def test_advice_can_be_pasted(option, flag, keyword):
    assert (option.spell(True), option.spell(False)) == (flag, keyword)


def test_an_error_crosses_to_another_process_as_data():
    error = pickle.loads(pickle.dumps(AloofError("gap", "Row {row}; see `top`.", row=Row(0))))
    assert (type(error), error.code, str(error)) == (AloofError, "gap", "Row 1; see top.")


def test_every_message_has_a_code_and_a_template_that_holds_no_users_text():
    faults, calls = [], 0
    for path in Path(aloof.__file__).parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = getattr(getattr(call, "func", None), "id", "")
            if name in ("Message", "AloofError", "AloofWarning", "ScratchError"):
                calls += 1
                code, *template = call.args
                is_spelled = isinstance(code, ast.Constant)
                if (
                    len(template) != 1
                    or any(isinstance(part, ast.JoinedStr) for part in ast.walk(template[0]))
                    or (is_spelled and not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", code.value))
                ):
                    faults.append(f"{path.name}:{call.lineno}")
    assert calls > 100
    assert not faults
