import datetime
import io
import re

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import ketformer as kf
from ketformer.data import limits
from ketformer.data.download import data_folder
from ketformer.data.tables.encoding import Column
from ketformer.data.tables.reading import read_columns, read_for_training, read_sentences

HEADER = ["weight_kg", "price", "town", "seen", "kind"]
ROWS = [
    [
        f"{50 + row}.5",
        f"{990 + 7 * row}.25",
        ["Oslo", "Zürich", ""][row % 3],
        f"2024-01-{row + 5:02}",
        ["cat", "dog"][row % 2],
    ]
    for row in range(12)
]
CLEAN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(text, label="kind", name="table.csv", ignore=(), categorical=()):
        (tmp_path / name).write_bytes(text.encode())
        return read_for_training(tmp_path / name, label, ignore, categorical)

    return read


def assert_is_the_table(part):
    frame = part.samples.rename(columns=str.lower)
    assert sorted(frame.columns) == sorted(HEADER[:-1])
    assert frame["weight_kg"].tolist() == [50.5 + row for row in range(12)]
    assert frame["price"].tolist() == [990.25 + 7 * row for row in range(12)]
    assert frame["town"].astype(object).fillna("").tolist() == ["Oslo", "Zürich", ""] * 4
    assert frame["seen"].dt.strftime("%F").tolist() == [row[3] for row in ROWS]
    assert part.labels.tolist() == ["cat", "dog"] * 6


SAVED_AS = {
    "clean": CLEAN,
    "from Excel on Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": re.sub(r";1(\d\d\d),", r";1.\1,", SEMICOLONS.replace(".", ",")),
    "thousands commas and dollars": re.sub(r",1(\d\d\d\.25)", r',"$1,\1"', CLEAN),
    "the unit of the name": CLEAN.replace(".5,", ".5 kg,"),
    "a title": "Pets,,,,\n\n# exported today\n" + CLEAN,
    "a row of units": CLEAN.replace("kind\n", "kind\nkg,$,,-,\n"),
    "empty rows": CLEAN.replace("dog\n", "dog\n\n  \n,,,,\n"),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "capitals": CLEAN.replace(",".join(HEADER), ",".join(HEADER).upper()),
    "slips": CLEAN.replace("dog", "Dog.", 1).replace("Oslo", "OSLO", 1).replace("ü", "u\u0308", 1),
    "day first": re.sub(r"2024-01-(\d\d)", r"\1/01/2024", CLEAN),
    "month first": re.sub(r"2024-01-(\d\d)", r"1/\1/24", CLEAN),
    "month names": re.sub(r"2024-01-(\d\d)", r"\1 Jan 2024", CLEAN),
    "an index": "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
    "a shuffled index": "".join(f"{5 * row % 13 or ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
    "a copy of the label": CLEAN.replace("kind", "kind,kind_code").replace("cat", "cat,0").replace("dog", "dog,1"),
    "an id": "".join(f"{7 * row or 'PetId'},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, way):
    assert_is_the_table(read(SAVED_AS[way]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("odd", ["é", "€", "å£Ì_", "™"])
def test_text_is_decoded_as_excel_saves_it(tmp_path, encoding, odd):
    text = f"{odd}\tkind\r\n" + "".join(f"{row}.5\t{'A' + 2 * odd + 'B' if row % 2 else 'b'}\r\n" for row in range(8))
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    part = read_for_training(tmp_path / "a.txt", "kind", (), ())
    assert (part.samples.columns.tolist(), set(part.labels)) == ([odd], {"b", f"A{odd}{odd}B"})


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "json", "arff"])
def test_formats_that_name_their_columns_read_like_the_csv(tmp_path, suffix):
    frame, path = pd.read_csv(io.StringIO(CLEAN)), tmp_path / f"pets.{suffix}"
    if suffix == "parquet":
        frame.set_axis(frame.index**2).astype({"seen": "M8[s]", "kind": "category"}).to_parquet(path)
    elif suffix == "arff":
        kinds = "real", "NUMERIC", "{Oslo, 'Zürich'}", 'date "yyyy-MM-dd"', "{cat,dog} % the label"
        lines = ["% pets", "@RELATION pets", *map("@attribute '{}' {}".format, HEADER, kinds), "@data"]
        path.write_text("\n".join(lines + [", ".join(cell or "?" for cell in row) for row in ROWS]), "utf-8")
    else:
        frame.to_json(path, orient="records", lines=suffix == "jsonl")
    assert_is_the_table(read_for_training(path, "kind", (), ()))


def test_a_sparse_arff_row_leaves_out_zeros_and_first_categories(read):
    header = "@attribute x real\n@attribute 'a b' {'it\\'s, 1%', \"?\"}\n@attribute kind {0,1}\n@data\n"
    part = read(header + "{0 2.5, 2 1}\n{}\n{1 '?'}\n{0 ?,2 1}\n", name="a.arff")
    assert part.samples.fillna({"x": -1}).to_dict("list") == {
        "x": [2.5, 0, 0, -1],
        "a b": ["it's, 1%", "it's, 1%", "?", "it's, 1%"],
    }
    assert part.labels.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_nested_fields_become_columns(tmp_path, suffix):
    frame = pd.DataFrame([{"user": {"age": n + 0.5, "at": [n, -n]}, "meta": {"kind": n % 2}} for n in range(4)])
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    part = read_for_training(tmp_path / f"a.{suffix}", "meta.kind", (), ())
    assert part.samples.loc[4].to_dict() == {"user.age": 3.5, "user.at.0": 3, "user.at.1": -3}
    assert part.labels.tolist() == [0, 1, 0, 1]


FULL = pd.read_csv(io.StringIO(CLEAN)).fillna("Bern")
ALIGNED = {
    "by pandas": FULL.to_string(),
    "single spaces": FULL.to_csv(sep=" ", index=False),
    "by numpy": "# " + FULL.to_csv(sep=" ", index=False),
    "quoted": FULL.replace("Oslo", "New York").to_csv(sep=" ", index=False),
    "wide gaps": FULL.replace("Oslo", "New York").to_csv(index=False).replace(",", "   "),
    "a tab among the spaces": FULL.to_string(index=False, col_space=12)
    .replace("   cat", "\tcat")
    .replace("   dog", "\tdog"),
}


@pytest.mark.parametrize("way", ALIGNED)
def test_columns_may_be_aligned_by_spaces(read, way):
    samples = read(ALIGNED[way]).samples
    assert samples.columns.tolist() == HEADER[:-1]
    assert samples["price"].tolist() == FULL["price"].tolist()
    assert samples["town"].nunique() == 3


@pytest.mark.parametrize("start", ["{}  ", "{} ", "__label__{} "])
def test_a_label_may_stand_before_its_sentence(read, tmp_path, start):
    sentences = ["so good", "not at all good, sadly", "it is fine", "this one is very bad"] * 2 + ["odd.  But good"]
    part = read("".join(f"{start.format(n % 2)}{text}\n" for n, text in enumerate(sentences)), None, "a.txt")
    assert (part.samples.tolist(), len(set(part.labels))) == (sentences, 2)
    assert read_sentences(tmp_path / "a.txt", "1", "2").samples.tolist() == sentences


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("inside", ",;|")
def test_lists_inside_cells_are_not_columns(read, separator, inside):
    frame = pd.DataFrame({"tags": [inside.join("abcd"), inside.join("abce")] * 4, "kind": [0, 0, 1, 1] * 2})
    assert read(frame.to_csv(sep=separator, index=False)).samples["tags"].tolist() == frame["tags"].tolist()


def test_a_wide_file_is_read(read):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 7000))).add_prefix("g")
    np.testing.assert_array_equal(read(frame.assign(kind=[0, 1] * 2).to_csv(index=False)).samples, frame)


def test_codes_are_not_numbers_however_many_digits_they_have(read):
    rows = [
        f"{['A/5 ', 'C', '', '', ''][n % 5]}{17000 + 13 * n},{['2', '4', '3', '5more'][n % 4]},{n % 7 or '###'},{n % 2}"
        for n in range(60)
    ]
    samples = read("\n".join(["ticket,doors,age,kind", *rows])).samples
    assert (samples.columns.tolist(), samples["doors"].nunique(), samples["age"].count()) == (["doors", "age"], 4, 51)


@pytest.mark.parametrize(
    ("first", "is_code"),
    [
        (np.random.default_rng(0).integers(10**6, 10**7, 60), True),
        (np.random.default_rng(0).permutation(60), True),
        (np.arange(60) ** 2, True),
        (np.random.default_rng(0).integers(20_000, 90_000, 60), False),
        (np.random.default_rng(0).integers(1000, 9000, 60) * 100, False),
    ],
    ids=["long", "shuffled", "rising", "incomes", "prices"],
)
def test_a_headerless_tables_sample_codes_are_no_feature(read, first, is_code):
    text = "".join(f"{code},{row % 7}.5,{row % 2}\n" for row, code in enumerate(first))
    assert (
        read(text, "3").samples.columns.tolist() == read(text * 2, "3").samples.columns.tolist() == ["1", "2"][is_code:]
    )


def test_a_workbook_reads_like_its_csv(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "pets.XLSX") as book:
        book.add_worksheet("notes").write(0, 0, "Read me")
        sheet, as_date = book.add_worksheet("pets"), book.add_format({"num_format": "d.m.yy"})
        sheet.write(0, 1, "Pets")
        sheet.write_row(2, 1, HEADER)
        for number, (weight, price, town, seen, kind) in enumerate(ROWS, 3):
            sheet.write_row(number, 1, [float(weight), price if number % 2 else float(price), town, None, kind])
            sheet.write_datetime(number, 4, datetime.date.fromisoformat(seen), as_date)
    assert_is_the_table(read_for_training(tmp_path / "pets.XLSX", "kind", (), ()))


def test_a_merged_label_counts_for_all_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["label", "size"])
        sheet.write_column(1, 1, [1.5, 2, 3, 4])
        sheet.merge_range("A2:A3", 7)
        sheet.merge_range("A4:A5", 8)
    assert read_for_training(tmp_path / "merged.xlsx", None, (), ()).labels.tolist() == [7, 7, 8, 8]


REFUSED = [
    (CLEAN.replace("53.5", "about 53"), "Row 5 of column 'weight_kg' holds 'about 53'"),
    (CLEAN.replace("53.5", "53 lb"), "Remove the unit"),
    (CLEAN.replace(".5,", ".5 lb,"), "Row 2 of column 'weight_kg' holds '50.5 lb'"),
    (CLEAN.replace("53.5", "inf"), "infinity"),
    (re.sub(r"(\d\d)\.5,(\d+)\.25", r'"1,0\1",\2', CLEAN), "thousands or decimals"),
    (re.sub(r"2024-01-\d\d", "03/02/2024", CLEAN), "could start with the day or with the month"),
    (CLEAN.replace("2024-01-09", "2024-13-09"), "Row 6 of column 'seen'"),
    (CLEAN[:-20], "5 columns, but row 13 has 2"),
    (CLEAN.replace("Oslo", "Oslo, Norway", 1), "5 columns, but row 2 has 6"),
    (CLEAN.replace("Oslo", '"Oslo', 1), "Row 2 has a quote that is not closed"),
    (CLEAN.replace("53.5", "5\0003.5"), "NUL"),
    (CLEAN + "Total,12345,,,\n", "Row 14 starts with 'Total'"),
    (CLEAN.replace("price", "town"), "Several columns are named 'town'"),
    (CLEAN.replace("kind", "sort"), "no column 'kind'"),
    (CLEAN.splitlines()[0], "no rows"),
    ("", "empty"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_is_wrong_or_ambiguous_is_refused_with_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "pets.csv").write_bytes(text.encode())
    with pytest.raises(ValueError, match=rf"pets\.csv: .*{message}"):
        kf.load_dataset(tmp_path / "pets.csv", label="kind")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN.encode() + b"\x81", "not UTF-8"),
        ("a.parquet", b"PAR1 cut", "damaged"),
        ("a.jsonl", b'{"a": 1}\n{"a": }', "line 2"),
        ("a.arff", b"@attribute a real\n@data\n1,2", "line 3 has 2 values"),
        ("a.arff", b"@attribute a real\n@data\n{1 2}", "attribute 1, but there are 1"),
        ("a.xlsx", b"PK\3\4 cut", "damaged"),
        ("a.pdf", b"%PDF", "not a CSV"),
    ],
    ids=["encoding", "parquet", "json", "dense arff", "sparse arff", "workbook", "kind"],
)
def test_unreadable_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        kf.load_dataset(tmp_path / name)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.TABLE_BYTES.most + 1)
    with pytest.raises(ValueError, match=r"huge\.csv.*the limit is 500,000,000"):
        kf.load_dataset(tmp_path / "huge.csv")


def test_a_stray_word_far_down_a_long_column_is_found(read):
    with pytest.raises(ValueError, match="Row 300002 of column 'x' holds 'oops'"):
        read("x,kind\n" + "1,a\n2,b\n" * 150_000 + "oops,a\n")


def test_rows_and_columns_that_are_left_out_are_told(read, capsys):
    part = read(CLEAN.replace("cat", "", 1).replace("\n", ",same\n").replace("53.5", "n/a"))
    assert len(part.samples) == 11
    assert np.isnan(part.samples["weight_kg"][5])
    told = capsys.readouterr().err
    for fact in ("1 rows with no label: 2", "never vary: 'same'", "as categories: 'town'", "no value in 'weight_kg'"):
        assert fact in told


def test_columns_can_be_ignored_or_read_as_categories(read):
    samples = read(CLEAN.replace("53.5", "heavy"), ignore=["Price"], categorical=["weight kg"]).samples
    assert samples.columns.tolist() == ["weight_kg", "town", "seen"]
    assert "heavy" in samples["weight_kg"].cat.categories


def test_the_label_is_guessed_only_when_one_column_can_be_it(read):
    assert read(CLEAN, None, ignore=["town"]).label_column == "kind"
    assert read(CLEAN.replace("kind", "Class"), None).label_column == "Class"
    with pytest.raises(ValueError, match="It could be 'town', 'kind'"):
        read(CLEAN, None)


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["1.0", "-1"], [1, -1]),
        (["1.000000000000000000e+00", "0.000000000000000000e+00"], [1, 0]),
        (["01", "1"], ["01", "1"]),
        (["None", "NA"], ["None", "NA"]),
        (["Aa", "AA"], ["Aa", "AA"]),
    ],
)
def test_labels_keep_their_meaning(read, written, labels):
    assert read("x,kind\n" + "".join(f"{row}.5,{written[row % 2]}\n" for row in range(8))).labels.tolist() == labels * 4


def test_a_table_without_a_header_loses_no_row(read):
    assert len(read(CLEAN.split("\n", 1)[1], "5").samples) == 12
    numbered = pd.DataFrame([[0, 1, 0.5, 1], [1, 0, 1.5, 0]] * 3).to_csv(index=False)
    assert len(read(numbered, "3").samples) == 6


SENTENCES = ['"It starts well', "Bad, cold; late.", 'it ends "well"', "Never\x85 again!"] * 2


def test_labelled_text_keeps_every_line_whatever_its_quotes(read):
    part = read("".join(f"{text}\t{row % 2}\n" for row, text in enumerate(SENTENCES)), None, "reviews.txt")
    assert (part.samples.tolist(), part.labels.tolist()) == (SENTENCES, [0, 1] * 4)


def test_a_table_with_one_column_of_text_is_text(read, tmp_path):
    frame = pd.DataFrame({"id": range(8), "review": SENTENCES, "kind": ["good", "bad"] * 4})
    assert read(frame.to_csv(index=False)).samples.tolist() == SENTENCES
    assert read_sentences(tmp_path / "table.csv", "kind").labels.tolist() == ["good", "bad"] * 4
    (tmp_path / "lines.txt").write_text("\n".join(SENTENCES), "utf-8")
    assert read_sentences(tmp_path / "lines.txt", "2").samples.tolist() == SENTENCES
    frame[["review", "kind"]].to_csv(tmp_path / "commas.txt", header=False, index=False)
    assert read_sentences(tmp_path / "commas.txt", "2").samples.tolist() == SENTENCES
    (tmp_path / "bare.csv").write_text("not at all good\nvery fine\n")
    assert len(read_sentences(tmp_path / "bare.csv", "kind").samples) == 2


def test_text_is_kept_beside_other_columns_and_stray_cells_and_names_are_not(read):
    rng = np.random.default_rng(0)
    words = ["free", "prize", "lunch", "train", "home", "later"]
    frame = pd.DataFrame({"kind": [0, 1] * 30, "message": [" ".join(rng.choice(words, 6)) for _ in range(60)]})
    frame[""] = ["a", "a"] + [""] * 58
    frame["name"] = [f"{''.join(rng.choice(list('abcdef'), 6)).title()}, Mr. John" for _ in range(60)]
    assert read(frame.to_csv(index=False)).samples.tolist() == frame["message"].tolist()
    samples = read(frame.assign(hour=np.arange(60) % 24).to_csv(index=False)).samples
    assert samples.to_dict("list") == {"message": frame["message"].tolist(), "hour": list(np.arange(60) % 24)}


def test_a_model_gets_its_columns_in_the_types_that_it_knows(tmp_path, capsys):
    (tmp_path / "new.csv").write_text("Extra;ZIP;Size\nx;007;1,5\ny;99;\n")
    part = read_columns(tmp_path / "new.csv", [Column("size"), Column("zip", "category", ["007", "A1"])], "kind")
    assert part.samples.fillna(0).to_dict("list") == {"size": [1.5, 0], "zip": ["007", "99"]}
    assert part.labels is None
    assert "training had no '99'" in capsys.readouterr().err


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "label", "shape"),
    [
        ("bank-additional.csv", "y", (4119, 20)),
        ("breast-cancer-wisconsin.data", "11", (699, 9)),
        ("cleveland-with-header.data", "(num) (the predicted attribute)", (303, 13)),
        ("credit-g.arff", None, (1000, 20)),
        ("ecoli.data", "9", (336, 7)),
        ("iris.parquet", "virginica", (150, 4)),
        ("mc_train_data.txt", None, (70,)),
        ("pima.csv", "9", (768, 8)),
    ],
)
def test_real_files_are_read_as_people_saved_them(name, label, shape):
    assert read_for_training(data_folder() / "tables" / name, label, (), ()).samples.shape == shape


def test_the_held_out_fifth_is_stratified_and_the_same_for_every_seed(tmp_path, capsys):
    labels = ["a"] * 50 + ["b"] * 10 + ["c"] * 2
    pd.DataFrame({"x": np.arange(62) / 2, "label": labels}).to_csv(tmp_path / "sorted.csv", index=False)
    data, other = (kf.load_dataset(str(tmp_path / "sorted.csv"), random_state=seed) for seed in (0, 1))
    assert data.y_test.tolist() == ["a"] * 10 + ["b"] * 2 + ["c"]
    assert sorted([*data.x_train["x"], *data.x_test["x"]]) == list(np.arange(62) / 2)
    assert data.x_test.equals(other.x_test)
    assert data.held_out
    assert "13 samples are held out" in capsys.readouterr().err


@pytest.mark.parametrize("orient", ["columns", "split", "table", "records"])
def test_json_as_pandas_saves_it(read, orient):
    assert_is_the_table(read(pd.read_csv(io.StringIO(CLEAN)).to_json(orient=orient), name="table.json"))


def test_a_database_dumps_nulls_are_missing(read):
    assert read(CLEAN.replace("50.5", "\\N")).samples["weight_kg"].isna().tolist() == [True] + [False] * 11


def test_an_archive_is_refused_with_advice(tmp_path):
    (tmp_path / "table.csv.zip").write_bytes(b"PK")
    with pytest.raises(ValueError, match="Unpack it"):
        kf.load_dataset(tmp_path / "table.csv.zip")
