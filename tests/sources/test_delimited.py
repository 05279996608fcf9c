import gzip

import pytest

import goldspec
from goldspec.sources.formats import text
from helpers import WITH_ID, get_error_message, get_text_gold_pairs

EXPECTED_PAIRS = [("one, two", "a"), ("NA", "b"), ('say "hi"', "a")]
ROWS = '"one, two",a\nNA,b\n"say ""hi""",a\n'


@pytest.mark.parametrize(
    "content",
    [
        f"text,label\n{ROWS}",
        f"\ufefftext,label\n{ROWS}",
        f'\ufeff"text","label"\n{ROWS}'.rstrip(),
        f"text,label\n{ROWS}".replace("\n", "\r\n"),
        f"text,label\n{ROWS}".replace("\n", "\r"),
        f'Survey, wave 2, final\n\n"Exported\nby us"\ntext,label\n{ROWS}',
        f"sep=,\ntext,label\n{ROWS}",
        f"text,label\n\n,\n  \n,,,\n{ROWS}\n\n",
        f"text,label\n{ROWS}".replace("\n", ",,\n"),
        ' TEXT , Label \n"one, two", A\nNA,b \n"say ""hi""",a\n',
        'label, text\na, "one, two"\nb, NA\na, "say ""hi"""\n',
        'label, text\na,"one, two"\nb, NA\na, say "hi"\n',
        "text,label\n" + ROWS.replace("\n", ",\n"),
        f"text,label,,\n{ROWS}",
        'text;label\none, two;a\nNA;b\nsay "hi";a\n',
        'label|text\na|one, two\nb|NA\na|say "hi"\n',
        'text\tlabel\none, two\ta\nNA\tb\nsay "hi"\ta\n',
    ],
)
def test_csv_dialects_yield_same_rows(project, content):
    assert (
        get_text_gold_pairs(
            project.write_policy(project.write("my [data] (1).csv", content), enum=["a", "b"])
        )
        == EXPECTED_PAIRS
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\nx,a\n\ny,b,c\n", "d.csv, row 4: the header has 2 fields and this row has 3"),
        ('text,label\n"x\ny",a\nz\n', "d.csv, row 3: the header has 2 fields and this row has 1"),
        ('text,label\nx,a\ny,"b', "d.csv, row 3: a quote is never closed"),
        ('text,label\n"x,a\ny,b\n"z",a\n', "d.csv, row 2: text follows a closing quote"),
        ('text,label\nx,a\n"Hi" she said,b\n', "d.csv, row 3: text follows a closing quote"),
        ("text,lable\nx,a\n", 'no column "label". Did you mean "lable"? Columns: "text", "lable"'),
        ("text,label,label\nx,a,b\n", '2 columns are named "label"'),
        ("text,label\nx,a\ntext,label\ny,b\n", "row 3: this row repeats the header"),
        ("x,a\ntext,label\ny,a\nz,b\n", "row 1: this row is data, but the header is on row 2"),
        ("label,text,,\na,x,,\nb,one, two,\n", 'row 3: " two" is in a column with no name'),
        ("text,label\n", 'split "test" has 0 rows'),
        ("", "has no rows"),
        (
            "text,label\ncafé,a\n".encode("cp1252"),
            'd.csv: not valid utf-8 text. Save it as UTF-8, or set "encoding"',
        ),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
    ],
)
def test_malformed_csv_is_rejected_with_row_number(project, content, message):
    result = project.run("build", project.write_policy(project.write("d.csv", content)))
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_key_decodes_file(project, encoding):
    file = project.write("d.csv", "text,label\ncafé,a\nx,b\n".encode(encoding))
    assert get_text_gold_pairs(project.write_policy(file, {"encoding": encoding})) == [
        ("café", "a"),
        ("x", "b"),
    ]


def test_truncated_gzip_is_rejected(project):
    file = project.write("d.csv.gz", gzip.compress(f"text,label\n{ROWS}".encode())[:-12])
    assert "truncated" in get_error_message(goldspec.convert, project.write_policy(file))


def test_tsv_quotes_spanning_complete_rows_require_quoting_key(project):
    file = project.write("d.tsv", 'text\tlabel\n"opens\ta\nplain\tb\ncloses"\ta\nlast\tb\n')
    assert '"quoting: false"' in get_error_message(goldspec.convert, project.write_policy(file))
    assert [text for text, _ in get_text_gold_pairs(project.write_policy(file, {"quoting": False}))] == [
        '"opens',
        "plain",
        'closes"',
        "last",
    ]
    assert len(get_text_gold_pairs(project.write_policy(file, {"quoting": True}))) == 2


def test_tsv_quoted_field_keeps_line_breaks_and_tabs(project):
    file = project.write("d.tsv", 'text\tlabel\n"one\ntwo\tthree"\ta\nx\tb\n')
    assert get_text_gold_pairs(project.write_policy(file)) == [("one\ntwo\tthree", "a"), ("x", "b")]


@pytest.mark.parametrize("content", ["x, y;a\nz;b\n", "text;label\nx, y;a\nz;b\n", "x, y;a;;\nz;b;;\n"])
def test_header_key_names_columns_unless_file_has_header(project, content):
    policy = project.write_policy(project.write("d.txt", content), {"header": ["text", "label"]})
    assert get_text_gold_pairs(policy) == [("x, y", "a"), ("z", "b")]


def test_ambiguous_delimiter_is_rejected(project):
    policy = project.write_policy(project.write("d.txt", "x,y;a\nz,w;b\n"), {"header": ["text", "label"]})
    assert 'Set "delimiter"' in get_error_message(goldspec.convert, policy)


def write_indexed_policy(project, content, **keys):
    return project.write_policy(
        project.write("d.csv", content), {"columns": {"state": 0, "labels": 1}, **keys}
    )


@pytest.mark.parametrize("first", [("x", "a"), ("text", "label"), ("0", "1"), ("Thanks", "rare")])
def test_header_flag_decides_first_row_for_indexed_columns(project, first):
    content, rest = f"\n{','.join(first)}\ny,b\nz,a\n", [("y", "b"), ("z", "a")]
    if first not in [("x", "a"), ("text", "label")]:
        assert 'Set "header: true" or' in get_error_message(
            goldspec.convert, write_indexed_policy(project, content)
        )
    assert get_text_gold_pairs(write_indexed_policy(project, content, header=True)) == rest
    assert get_text_gold_pairs(write_indexed_policy(project, content, header=False)) == [first, *rest]


def test_header_false_rejects_named_columns(project):
    policy = project.write_policy(project.write("d.csv", "text,label\nx,a\ny,b\n"), {"header": False})
    assert 'no column "text"' in get_error_message(goldspec.convert, policy)


def test_data_above_row_matching_header_key_is_rejected(project):
    file = project.write("d.csv", "w,rare\nText,Label\nx,a\ny,b\n")
    message = get_error_message(goldspec.convert, project.write_policy(file, {"header": ["text", "label"]}))
    assert "row 1: this row is data, but the header is on row 2" in message


def test_delimiter_with_slightly_better_fit_is_still_ambiguous(project):
    file = project.write("d.txt", "x,y;a\nz,w;b\np,q;r;a\n")
    assert 'Set "delimiter"' in get_error_message(
        goldspec.convert, project.write_policy(file, {"header": ["text", "label"]})
    )


def test_tab_delimiter_is_preferred_only_for_tsv_extension(project):
    keys, content = {"header": ["text", "label"]}, "x,y\ta\nz,w\tb\n"
    rows = [("x,y", "a"), ("z,w", "b")]
    assert get_text_gold_pairs(project.write_policy(project.write("d.tsv", content), keys)) == rows
    assert 'Set "delimiter"' in get_error_message(
        goldspec.convert, project.write_policy(project.write("d.txt", content), keys)
    )
    project.write("d.txt", content * 2)
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init("d.txt"))) == rows * 2


@pytest.mark.parametrize("other", ["b, y", "b,y"])
def test_padding_detection_ignores_data_rows(project, other):
    file = project.write("d.csv", f'label, text\na, "x"\n{other}\n')
    assert get_text_gold_pairs(project.write_policy(file)) == [("x", "a"), ("y", "b")]


def test_leading_spaces_of_first_field_are_kept(project):
    file = project.write("d.csv", "text, label\n  x, a\ny, b\n")
    assert get_text_gold_pairs(project.write_policy(file)) == [("  x", "a"), ("y", "b")]


def test_header_key_rejects_header_with_other_names(project):
    policy = project.write_policy(
        project.write("d.csv", "comment,emotion\nx,a\ny,b\n"), {"header": ["text", "label"]}
    )
    assert 'no column "text"' in get_error_message(goldspec.convert, policy)


def test_rows_with_empty_cell_are_not_skipped_as_titles(project):
    file = project.write("d.csv", "p,a,\nq,b,\nr,rare,n\n" + "y,a,n\n" * 6)
    assert (
        len(
            get_text_gold_pairs(
                project.write_policy(file, {"columns": {"state": 0, "labels": 1}, "header": False})
            )
        )
        == 9
    )


def test_ids_are_unique_non_blank_strings(project):
    policy = project.write_policy(
        project.write("d.csv", "id,text,label\n007,x,a\n7,y,b\n"), {"columns": WITH_ID}
    )
    assert [row["id"] for row in goldspec.convert(policy).fixtures("test")] == ["007", "7"]
    project.write("d.csv", "id,text,label\n7,x,a\n8,y,b\n7,z,b\n")
    assert 'd.csv, row 4: the id "7" is also at d.csv, row 2' in get_error_message(goldspec.convert, policy)
    project.write("d.csv", "id,text,label\n7,x,a\n,y,b\n")
    assert "row 3: the id is blank" in get_error_message(goldspec.convert, policy)


@pytest.mark.slow
def test_rows_and_row_numbers_are_preserved_across_blocks(project):
    long_text = "line\n" * 200
    count = 2 * text.BLOCK_BYTES // len(long_text)
    content = "text,label\n" + "".join(f'"{index}{long_text}",{"ab"[index % 2]}\n' for index in range(count))
    policy = project.write_policy(project.write("d.csv", content))
    assert get_text_gold_pairs(policy) == [(f"{index}{long_text}", "ab"[index % 2]) for index in range(count)]
    project.write("d.csv", content + "short\n")
    assert f"row {count + 2}:" in get_error_message(goldspec.convert, policy)


@pytest.mark.parametrize("header_line", ["", "sentence,label\n"])
def test_indexed_columns_need_no_header_key_if_first_row_is_unambiguous(project, header_line):
    file = project.write("d.csv", f"{header_line}x,a\ny,b\nz,a\n")
    assert get_text_gold_pairs(project.write_policy(file, {"columns": {"state": 0, "labels": 1}})) == [
        ("x", "a"),
        ("y", "b"),
        ("z", "a"),
    ]
