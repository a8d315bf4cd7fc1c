import json
import shutil

import polars as pl
import pytest

import riskcert
from riskcert import InputError


def questions(count=200):
    return pl.DataFrame(
        {
            "id": [f"Q{at}" for at in range(count)],
            "passage": [f"p{at // 5}" for at in range(count)],
            "question": [f'Café number {at}, "quoted";\nwhat is 007?' for at in range(count)],
            "answer": [f"{at:03}" for at in range(count)],
        }
    )


def sides(folder, name, read):
    return [read(folder / side / name) for side in ("tune", "sealed")]


def as_text(path):
    return pl.read_csv(path, infer_schema=False)


@pytest.fixture
def manifest(run, tmp_path):
    questions().write_csv(tmp_path / "data.csv")
    assert run("split", "data.csv", "-o", "split").exit_code == 0
    return json.loads((tmp_path / "split/manifest.json").read_text())


def results(tmp_path, ids):
    rows = "".join(f"{each},{at % 10 > 0:d}\n" for at, each in enumerate(ids))
    (tmp_path / "results.csv").write_text(f"id,new\n{rows}")
    return "certify", "results.csv", "--scores", "--manifest", "split/manifest.json"


@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("d.csv", pl.DataFrame.write_csv, as_text),
        ("d.jsonl", pl.DataFrame.write_ndjson, pl.read_ndjson),
        ("d.parquet", pl.DataFrame.write_parquet, pl.read_parquet),
    ],
)
def test_every_cell_arrives_whole_on_the_side_that_its_id_gives(
    tmp_path, manifest, name, write, read
):
    data = questions()
    if name != "d.csv":
        data = data.with_columns(
            meta=pl.struct(level=pl.int_range(200)), choices=pl.lit(["a", "b"])
        )
    write(data, tmp_path / name)
    riskcert.split(tmp_path / name, tmp_path / "out")
    tune, sealed = sides(tmp_path / "out", name, read)
    assert pl.concat([tune, sealed]).sort("answer").equals(data)
    assert sorted(sealed["id"].str.to_lowercase()) == manifest["sealed"]
    assert 70 < len(sealed) < 130


def test_rows_stay_put_when_the_data_set_changes(tmp_path, manifest):
    grown = questions(300).reverse().with_columns(question=pl.lit("new"), extra=1)
    grown.write_csv(tmp_path / "data.csv", separator=";", include_bom=True)
    again = riskcert.split(tmp_path / "data.csv", tmp_path / "split")
    assert {*manifest["tune"]} < {*again.tune}
    assert {*manifest["sealed"]} < {*again.sealed}


def test_another_seed_cannot_seal_what_was_given_out(run, tmp_path, manifest):
    result = run("split", "data.csv", "-o", "split", "--seed", "1")
    assert (result.exit_code, "gave out for tuning" in result.stderr) == (2, True)
    assert json.loads((tmp_path / "split/manifest.json").read_text()) == manifest


@pytest.mark.parametrize("change", [{"id": "question"}, {"seed": 1}, {"share": 0.4}])
def test_rows_given_out_stay_so_though_the_last_manifest_lacks_their_ids(manifest, change):
    questions(300)[200:].write_csv("more.csv")
    riskcert.split("more.csv", "split")
    with pytest.raises(InputError, match="gave out for tuning"):
        riskcert.split("data.csv", "split", **change)


def test_a_question_in_two_files_is_a_warning(manifest):
    questions().with_columns(id="copy" + pl.col("id")).write_csv("more.csv")
    (warning,) = riskcert.split(["data.csv", "more.csv"], "split").warnings
    assert "is also on a tuning row" in warning


def test_a_prior_can_be_learnt_on_some_of_the_sealed_rows(tmp_path, manifest):
    results(tmp_path, manifest["sealed"])
    table = riskcert.read("results.csv", direction="scores", manifest="split/manifest.json")
    assert 0.3 < riskcert.certify(table, learn_prior=0.5).n / len(manifest["sealed"]) < 0.7


def test_clusters_stay_whole_and_are_asked_for_later(run, tmp_path):
    questions().write_csv(tmp_path / "data.csv")
    made = riskcert.split("data.csv", "split", cluster="passage")
    tune, sealed = sides(tmp_path / "split", "data.csv", as_text)
    assert not {*tune["passage"]} & {*sealed["passage"]}
    assert "Say --cluster 'passage'" in run(*results(tmp_path, made.sealed)).stdout


def test_a_question_on_both_sides_is_a_warning_of_its_certificates(run, tmp_path):
    data = questions()
    pl.concat([data, data[:40].with_columns(id="copy" + pl.col("id"))]).write_csv("data.csv")
    made = riskcert.split("data.csv", "split")
    assert run(*results(tmp_path, made.sealed), "--strict").exit_code == 2
    assert "is also on a tuning row" in run(*results(tmp_path, made.sealed)).stdout
    assert riskcert.split("data.csv", "other", cluster="question").warnings == ()


def test_sealed_results_are_certified_and_checked_again(run, tmp_path, manifest):
    command = results(tmp_path, [each.upper() for each in manifest["sealed"]])
    shown = run(*command, "--strict", "-o", "c.json").stdout
    assert "Every result is on a sealed row" in shown
    assert run("verify", "c.json", "--data", "results.csv").exit_code == 0
    shutil.rmtree(tmp_path / "split")
    run("split", "data.csv", "-o", "split", "--share", "0.4")
    assert run("verify", "c.json", "--data", "results.csv").exit_code == 1


@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        (lambda m: [*m["sealed"], m["tune"][0]], 2, "include 1 tuning row"),
        (lambda m: [*m["sealed"], "other"], 2, "does not know 1 id"),
        (lambda m: m["sealed"][3:], 0, "lack 3 of the"),
    ],
)
def test_other_results_are_refused_or_doubted(run, tmp_path, manifest, change, status, said):
    result = run(*results(tmp_path, change(manifest)))
    assert (result.exit_code, said in result.output) == (status, True)


@pytest.mark.parametrize("rows", [[0, 1], {"new": [0, 1, 1]}])
def test_results_without_ids_cannot_be_held_against_a_manifest(manifest, rows):
    with pytest.raises(InputError, match="manifest"):
        riskcert.read(rows, direction="scores", manifest="split/manifest.json")


@pytest.mark.parametrize("side", ["tune", "sealed"])
def test_a_log_that_renumbers_its_examples_is_matched_by_their_own_ids(
    run, tmp_path, manifest, side
):
    rows = [
        {"doc_id": at, "doc": {"id": each}, "filter": "none", "filtered_resps": ["x"]}
        | {"metrics": ["acc"], "acc": 1}
        for at, each in enumerate(manifest[side])
    ]
    (tmp_path / "samples_quiz.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = run("certify", "samples_quiz.jsonl", "--scores", "--manifest", "split/manifest.json")
    assert result.exit_code == (0 if side == "sealed" else 2), result.output
    assert ("tuning rows" in result.stderr) == (side == "tune")


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("question\na\nb\n", [], "Give --id"),
        ("id,g\n" + "".join(f"1,{at}\n" for at in range(30)), ["--cluster", "g"], "more than one"),
        ("id,g\n1,a\n,b\n", [], "No value at row 3"),
        ("id,g\n1,a\n", [], "one side"),
        ("id,g\n1,a\n", ["--share", "1"], "between 0 and 1"),
    ],
)
def test_what_cannot_be_split_is_refused_and_nothing_is_written(run, tmp_path, text, flags, said):
    (tmp_path / "data.csv").write_text(text)
    result = run("split", "data.csv", "-o", "split", *flags)
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "split").exists()


def test_a_split_never_replaces_its_input(run, manifest):
    result = run("split", "split/tune/data.csv", "-o", "split")
    assert (result.exit_code, "another folder" in result.stderr) == (2, True)
