"""Small files in which the separator, the header or the end of the table is easy to mistake."""

import pytest

from aloof.table import read_table


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("x\n1\n2\n50\n", ["x"], 3),
        ("1\n2\n50\n", ["column_1"], 3),
        ("x\n1,5\n2\n3,25\n", ["x"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("Report\n\nx\n1\n2\n50\n", ["x"], 3),
        ("x\n12..5\n1\n2\n50\n", ["x"], 4),
        ("x\nNA\n1\n2\n50\n", ["x"], 4),
        ("x\n1\n2\n50\nno reading\n", ["x"], 4),
        ("x\n1 234\n2 345\n", ["x"], 2),
        ("full name\nAnn Lee\nBo Ek\n", ["full name"], 2),
        ("  x    y\n 1.5  2\n 3    4  \n", ["x", "y"], 2),
        ("x,y\n1,2\n", ["x", "y"], 1),
        ("# x y\n1.0e0 2.5\n3 4\n5 1\n", ["x", "y"], 3),
        ("x^,y\nx^,2\nb,3\n", ["x^", "y"], 2),
        (",x\n0,1.5\n1,2.5\n", ["unnamed_1", "x"], 2),
        (",0\n0,1.5\n1,2.5\n", ["unnamed_1", "0"], 2),
        ("0,1\n1.5,2\n2.5,7\n", ["0", "1"], 2),
        ("0,1\n1,2\n5,7\n", ["column_1", "column_2"], 3),
        ("x,x, x_2,\n1,2,3,4\n5,6,7,9\n", ["x", "x_2_", "x_2", "unnamed_4"], 2),
        ("^x.*$,*\n1,2\n3,5\n", ["x.*$", "unnamed_2"], 2),
        ("land,2019,2020\nA,1.5,2\nB,3,4\nC,3,1\n", ["land", "2019", "2020"], 3),
        (
            "Source:,us,,\nland,2019,2020,2021\nA,1,2,3\nB,3,4,1\n",
            ["land", "2019", "2020", "2021"],
            2,
        ),
        ("land,2024-01,2024-02\nA,1,2\nB,3,4\nC,1,1\n", ["land", "2024-01", "2024-02"], 3),
        ("1st,2nd\n1,2\n3,5\n4,4\n", ["1st", "2nd"], 3),
        ("1,,\n2,3,4\n5,6,8\n1,1,1\n", ["column_1", "column_2", "column_3"], 4),
        ("a,,,\nb,3,4,5\nc,6,8,1\nd,1,1,1\n", ["column_1", "column_2", "column_3", "column_4"], 3),
        ("name,x,y\nann,,\nbo,1,2\ncy,3,5\ndee,,\n", ["name", "x", "y"], 4),
        ("name,x,y\nann,bad,bad\nbo,1,2\ncy,3,5\ndee,1,1\n", ["name", "x", "y"], 4),
        ("x,y\nNA,NA\n1,2\n3,5\nNA,NA\n", ["x", "y"], 4),
        ("firm,x\nShell,5\nEni,7\nTotal,3\n", ["firm", "x"], 3),
        ("firm,x,y\nSource A,5,1\nSource B,7,2\nSource C,3,\n", ["firm", "x", "y"], 3),
        ("colour,size\nred,S\nblue,M\nred,M\n", ["colour", "size"], 3),
        ("red,S\nblue,M\nred,M\nred,S\nblue,S\nred,M\n", ["column_1", "column_2"], 6),
        ('item,x\n5" pipe,1\n3" pipe,2\nrod,4\n', ["item", "x"], 3),
        ('note,x\n"two\nlines, here",1\n"say ""hi""",\nplain,3\n', ["note", "x"], 3),
        ('"two\nlines",x\n1,2\n3,5\n', ["two lines", "x"], 2),
        ("tags,x\na;b;c,1\nd;e,2\nf;g;h;i,4\n", ["tags", "x"], 3),
        ("name;x\nLee, Ann;1\nEk, Bo;2\n", ["name", "x"], 2),
        ("x,y\r\r\n1,2\r\r\n3,5\r\r\n", ["x", "y"], 2),
        (
            "".join(f"setting {c},on\n" for c in "abcdefgh") + "a,b,c,d,e\n1,2,3,4,6\n2,2,2,2,1\n",
            list("abcde"),
            2,
        ),
    ],
)
def test_finds_the_table(read, content, names, rows):
    table = read(content)
    assert ([column.name for column in table.columns], table.row_count) == (names, rows)


def test_a_name_is_not_a_pattern(tmp_path):
    (tmp_path / "d1.csv").write_text("wrong\n1\n2\n")
    (tmp_path / "d[1].csv").write_text("right\n1\n2\n")
    assert read_table(tmp_path / "d[1].csv").columns[0].name == "right"


def test_gbk_with_titles_and_footnotes(read):
    towns = ["北京市", "天津市", "河北省", "山西省", "内蒙古自治区", "辽宁省"]
    lines = [f"{town},{100.5 * place},{90 + place}" for place, town in enumerate(towns)]
    lines = [
        "数据库：年度数据",
        "地区,2024年,2023年",
        *lines,
        "注：数据是编造的。",
        "数据来源：测试",
    ]
    table = read("\r\n".join(lines).encode("gbk"))
    assert [column.name for column in table.columns] == ["地区", "2024年", "2023年"]
    assert table.labels(range(table.row_count)) == towns


def test_a_late_accent_sets_the_encoding(read):
    table = read(("town,x\n" + "Bern,1.5\n" * 30_000 + "Zürich,2\n").encode("cp1252"))
    assert table.column("town").levels == ("Bern", "Zürich")


def test_sparse_arff_and_nominal_digits(read):
    table = read(
        "@relation r\n@attribute x real\n@attribute k {1,2,3}\n@attribute s {a,'b, c'}\n@data\n"
        "{0 1.5, 2 'b, c'}\n{1 3}\n?,2,a % remark\n",
        name="table.arff",
    )
    assert [column.role for column in table.columns] == ["numeric", "categorical", "binary"]
    assert [table.text(name) for name in "xks"] == [
        ["1.5", "0", None],
        ["1", "3", "2"],
        ["b, c", "a", "a"],
    ]


def test_quotes_within_a_cell_are_kept(read):
    assert read('a,x\n"say \\"hi\\" now",1\nq,2\n').text("a") == ['say "hi" now', "q"]
    assert read('a,x\n5" by 6",1\nq,2\n').text("a") == ['5" by 6"', "q"]
