import csv
import os
import shutil
import subprocess
import sys
from functools import partial
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from joblib import Parallel
from PIL import Image
from skimage import feature
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from spanwatch_cloud.cli import commands
from spanwatch_cloud.studies import fusion, hashes, kernels, published, reconstruction
from spanwatch_cloud.studies.classifiers import classifiers
from spanwatch_cloud.studies.crops import Plan, read_crops
from spanwatch_cloud.studies.provenance import crops_section, signature_figures
from spanwatch_cloud.studies.validation import Predictions, Split, figures, folds_of
from spanwatch_cloud.synthetic.concrete import as_jpeg, draw_concrete
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.crack_hash import CrackHasher
from spanwatch_shared.signatures.hashes import HASH_NAMES

SPLIT = Split(np.flatnonzero(np.arange(60) % 4), np.arange(0, 60, 4))


def draw_crops(folder, cracks, number=12):
    folder.mkdir(parents=True)
    for seed in range(number):
        (folder / f"{seed}.jpg").write_bytes(as_jpeg(draw_concrete(100 * cracks + seed, 227, 227, cracks)))
    return folder


@pytest.fixture
def plan(tmp_path):
    return Plan(draw_crops(tmp_path / "yes", 1), draw_crops(tmp_path / "no", 0), folds=2)


@pytest.fixture
def features():
    """Wider than one band of columns, with a column that never changes."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 5)) @ rng.normal(size=(5, 4500)) + rng.normal(3, size=(60, 4500))
    values[:, 7] = 2
    return values


def study(*arguments):
    return CliRunner().invoke(commands, ["study", *map(str, arguments)], catch_exceptions=False)


def read(plan, errors=None):
    return read_crops(plan, hashes.describe, 10, 100, pytest.fail if errors is None else errors.append)


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page.read_text("utf-8"))
    return found


def test_features_are_the_papers_as_scikit_image_computes_them():
    crop = draw_concrete(0, 200, 200, 1)
    record, filtered = fusion.describe(crop), cv2.medianBlur(crop, 3)
    assert record["HOG"] == pytest.approx(feature.hog(filtered, 9, (16, 16), (2, 2)), abs=0.02)
    same = record["ULBP"].reshape(200, 200) == feature.local_binary_pattern(filtered, 8, 1, "uniform")
    assert same[1:-1, 1:-1].mean() > 0.999  # it takes pixels outside the picture for black, and rounds its weights


def test_kernel_pca_and_its_inverse_equal_scikit_learns_fitted_on_the_fold_alone(features):
    scaled = StandardScaler().fit(features[SPLIT.fitted]).transform(features)
    pca = KernelPCA(10, kernel="rbf", gamma=fusion.GAMMA, alpha=1e-6, fit_inverse_transform=True)
    expected = pca.fit(scaled[SPLIT.fitted]).transform(scaled)
    squares = (pca.inverse_transform(expected) - scaled) ** 2

    dots = kernels.products(features, SPLIT.fitted)
    reduction = kernels.reduce(dots, SPLIT, fusion.GAMMA, 10)
    assert reduction.components == pytest.approx(expected, abs=1e-8)
    errors = reconstruction.errors(dots, features.shape[1], reduction, SPLIT)
    assert errors[1e-6] == pytest.approx([np.sqrt(squares[part].mean()) for part in SPLIT], rel=1e-5)
    rebuilt = reconstruction.examples(features, reduction, SPLIT.fitted, np.array([0, 1]))[10]
    original_units = StandardScaler().fit(features[SPLIT.fitted]).inverse_transform(pca.inverse_transform(expected[:2]))
    assert rebuilt == pytest.approx(original_units, abs=1e-4)


def test_svm_on_a_given_kernel_equals_the_default_svm(features):
    cracked = features[:, 0] > 3
    expected = SVC().fit(features[SPLIT.fitted], cracked[SPLIT.fitted]).decision_function(features[SPLIT.unseen])
    assert fusion.raw_svm(features, kernels.products(features), cracked, SPLIT).scores == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("form", hashes.FORMS)
def test_one_unseen_crop_has_no_say_in_anothers_score(form):
    rng = np.random.default_rng(0)
    values, cracked = rng.integers(0, 256, (60, 80), np.uint8), rng.random(60) < 0.5
    before = hashes.classify("SVM", values, form, cracked, SPLIT, 0).scores
    values[SPLIT.unseen[1:]], cracked[SPLIT.unseen] = 255, True
    after = hashes.classify("SVM", values, form, cracked, SPLIT, 0).scores
    assert after[0] == pytest.approx(before[0])
    assert after[1] != pytest.approx(before[1])


def test_selection_starts_with_the_hash_that_tells_the_label():
    rng = np.random.default_rng(0)
    values, cracked = rng.integers(0, 128, (60, 80), np.uint8), rng.random(60) < 0.5
    values[cracked, 8 * HASH_NAMES.index("z-dhash")] += 128
    with Parallel(2) as parallel:
        assert next(hashes.select(parallel, values, "floats", cracked, SPLIT, 0)) == ("z-dhash", 1, 1)


def test_figures_are_means_over_the_folds_that_hold_both_labels():
    cracked = np.array([1, 1, 0, 0, 1, 0, 0], bool)
    scores = np.array([0.9, 0.2, 0.1, 0.3, 0.8, 0.4, 0.9])
    folds = [Predictions(crops, scores[crops] > 0.5, scores[crops]) for crops in np.split(np.arange(7), [4, 6])]
    assert figures(folds, cracked) == pytest.approx((0.875, 1, 0.75, 5 / 6, 0.875, 0.125))
    assert figures(folds[2:], cracked) is None


def test_bad_crops_are_named_copies_count_once_and_the_rest_is_read(plan):
    gray = read_photo(plan.cracked / "0.jpg").gray
    cv2.imwrite(str(plan.cracked / "same pixels.png"), gray)
    shutil.copy(plan.cracked / "1.jpg", plan.uncracked / "disputed.jpg")
    (plan.cracked / "cut.jpg").write_bytes((plan.cracked / "2.jpg").read_bytes()[:900])
    cv2.imwrite(str(plan.cracked / "sliver.png"), gray[:5])
    cv2.imwrite(str(plan.cracked / "whole.png"), np.tile(gray, (1, 5)))
    cv2.imwrite(str(plan.uncracked / "colour.png"), np.dstack([draw_concrete(50, 400, 90, 0)] * 3))
    crops = read(plan, errors := [])
    causes = ["cut.jpg: the picture is cut off", "sliver.png: 227 × 5 px is no", "whole.png: 1135 × 227 px is no"]
    causes.append(f"disputed.jpg: the same picture as {plan.cracked / '1.jpg'}")
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 4
    assert (crops.cracked.sum(), (~crops.cracked).sum(), crops.copies) == (11, 13, 1)
    assert crops.sizes[False] == {(227, 227): 12, (400, 90): 1}


def test_a_seed_decides_the_sample_and_the_folds(plan):
    def chosen(seed):
        crops = read(Plan(plan.cracked, plan.uncracked, 2, seed, limit=10))
        return crops.paths, folds_of(np.arange(20), crops.cracked, 2, seed)[0].unseen.tolist()

    first, other = chosen(1), chosen(2)
    assert (len(first[0]), chosen(1)) == (20, first)
    assert [one != two for one, two in zip(first, other, strict=True)] == [True, True]


def test_crops_that_the_crack_hash_has_seen_are_counted_and_scored_apart(plan, monkeypatch):
    seen = {read_photo(plan.cracked / f"{number}.jpg").sha256 for number in range(6)}
    monkeypatch.setattr(CrackHasher, "has_seen", lambda _, sha256: sha256 in seen)
    crops = read(plan)
    assert "was fitted on 6 of these crops" in crops_section(plan, crops).paragraphs[1]
    rows = signature_figures(crops, [Predictions(np.arange(24), crops.seen, crops.seen)])
    assert {name: each.recall for name, each in rows.items()} == {"signature": 0.5, "signature, new crops": 0}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("hashes yes yes/../yes --out out", 2, "both the cracked and the uncracked"),
        ("hashes yes . --out ../out", 2, "yes is within ."),
        ("hashes yes no --out no/out", 2, "no/out is within no"),
        ("hashes yes missing --out out", 2, "'missing' does not exist"),
        ("hashes yes no --out file", 2, "'file' is a file"),
        ("hashes yes no --out file/out", 1, "file/out: cannot write there"),
        ("fusion yes empty --out out", 1, "empty: no pictures"),
        ("hashes yes no --out out", 1, "yes: only 12 pictures; with 10 folds, the study needs 20"),
        ("fusion yes no --out out --limit 3", 1, "--limit 3 is too low"),
        ("fusion yes copies --out out", 1, "copies: only 1 usable, distinct crop;"),
    ],
)
def test_a_study_that_cannot_be_done_says_why(plan, tmp_path, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    (tmp_path / "empty").mkdir()
    for copy in draw_crops(tmp_path / "copies", 0).iterdir():
        shutil.copy(plan.uncracked / "0.jpg", copy)
    result = study(*arguments.split())
    assert (result.exit_code, cause in result.stderr) == (status, True), result.stderr


def test_too_many_crops_are_refused_before_any_is_read(plan, tmp_path):
    for number in range(fusion.MAX_CROPS):
        (plan.cracked / f"empty {number}.jpg").touch()
    result = study("fusion", plan.cracked, plan.uncracked, "--out", tmp_path / "out")
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert "8,024 crops are past this study's limit of 8,000" in result.stderr


def test_a_missing_extra_is_one_line(plan, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    result = study("fusion", plan.cracked, plan.uncracked, "--out", tmp_path / "out")
    assert result.stderr == "Error: a study needs the studies extra: pip install '.[studies]' in the source\n"


def test_a_classifier_that_cannot_be_fitted_is_reported_and_the_others_are_compared(plan):
    crops = read(plan)
    crops.features[~crops.cracked] = 0
    with Parallel(1) as parallel:
        compared = hashes.compare(
            parallel, crops, folds_of(np.arange(24), crops.cracked, 2, 0), 0, (errors := []).append
        )
    assert errors[0].startswith("quadratic discriminant cannot be fitted on these crops' floats")
    assert compared["floats", "quadratic discriminant"] == []
    assert figures(compared["bits", "random forest"], crops.cracked).accuracy > 0.8


def test_hash_study_writes_its_tables_and_a_page_on_which_names_stay_text(plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Selection fits 110 forests, so they are kept small, and in this process.
    monkeypatch.setattr(hashes, "RandomForestClassifier", partial(hashes.RandomForestClassifier, 25))
    monkeypatch.setattr(hashes, "cores", lambda: 1)
    hostile = plan.cracked.rename("=1+<script>")
    (hostile / "<video>.jpg").touch()
    result = study("hashes", hostile, "no", "--out", "out", "--folds", 2)
    out = tmp_path / "out"
    assert (result.exit_code, "<video>.jpg: the file is empty" in result.stderr) == (1, True)
    assert "selection, bits: 100%" in result.stderr

    *seventeen, signature = table(out / "hashes-classifiers.csv")
    assert [row["classifier"] for row in seventeen] == list(classifiers(0))
    assert all(0 <= float(row[form]) <= 1 for row in seventeen for form in hashes.FORMS)
    assert (seventeen[0]["paper"], float(signature["floats AUC"]) > 0.9) == ("0.94", True)
    assert sorted(row["bits: adds"] for row in table(out / "hashes-selection.csv")) == sorted(HASH_NAMES)
    assert {row["crops"] for row in table(out / "hashes-held-out-by-label.csv")} == {"6"}
    crops = table(out / "hashes-crops.csv")
    assert sorted(row["fold"] for row in crops) == ["1"] * 6 + ["2"] * 6 + ["held out"] * 12
    assert (crops[0]["file"], table(out / "hashes-folders.csv")[0]["folder"]) == (f"'{hostile}/0.jpg", f"'{hostile}")

    tags = elements(out / "hashes.html")
    assert not {"script", "video", "link"} & {tag for tag, _ in tags}
    assert [each["src"][:15] for _, each in tags if "src" in each] == ["data:image/png;"] * 5
    assert "&lt;video&gt;.jpg: the file is empty" in (out / "hashes.html").read_text("utf-8")


def test_fusion_study_gives_every_scheme_and_the_same_figures_again(plan, tmp_path):
    arguments = ["fusion", plan.cracked, plan.uncracked, "--folds", "2", "--out"]
    # Compiling UMAP takes most of a minute, and a dozen points do not need it.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-m", "spanwatch_cloud", "study", *arguments, out := tmp_path / "out"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (run.returncode, "Warning" in run.stderr) == (0, False), run.stderr

    rows = {(row["scheme"], row["classifier"]): row for row in table(out / "fusion-schemes.csv")}
    assert {key for key, row in rows.items() if row["paper's F1"]} == published.FUSION_FIGURES.keys()
    assert [rows[scheme, "SVM"]["features"] for scheme in ("HOG", "ULBP", "fused")] == ["4356", "40000", "22"]
    assert min(float(rows[key]["AUC"]) for key in (("HOG", "SVM"), ("signature", "random forest"))) > 0.8
    by_heart = table(out / "fusion-reconstruction.csv")[2]
    assert float(by_heart["error, fitted"]) < 0.001 < 0.5 < float(by_heart["error, unseen"])
    for name in ("schemes", "features", "reconstructions", "umap"):
        with Image.open(out / f"fusion-{name}.png") as picture:
            assert np.asarray(picture.convert("L")).std() > 5

    assert study(*arguments, again := tmp_path / "again", "--no-maps").exit_code == 0
    assert (again / "fusion-schemes.csv").read_bytes() == (out / "fusion-schemes.csv").read_bytes()
    assert not (again / "fusion-umap.png").exists()
