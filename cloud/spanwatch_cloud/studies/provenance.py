"""What both pages say of their crops: where they came from, how they were split, and which the crack hash knows."""

from collections.abc import Sequence

from spanwatch_cloud.studies.crops import Crops, Plan
from spanwatch_cloud.studies.page import Cell, Section, Table
from spanwatch_cloud.studies.validation import Figures, Predictions, Split, figures
from spanwatch_shared.console import count, one_line
from spanwatch_shared.signatures.crack_hash import shipped_hasher

LABELS = {True: "cracked", False: "uncracked"}


def crops_section(plan: Plan, crops: Crops) -> Section:
    rows: list[list[Cell]] = []
    for label, folder in plan.folders.items():
        sizes = crops.sizes[label]
        size = "{} × {} px".format(*sizes.most_common(1)[0][0])
        size += f" and {count(len(sizes) - 1, 'other size')}" if len(sizes) > 1 else ""
        rows.append(
            [LABELS[label], one_line(str(folder)), size, sizes.total(), int(crops.seen[crops.cracked == label].sum())]
        )
    share, seen = crops.cracked.mean(), int(crops.seen.sum())
    sample = f", and at most {plan.limit:,} crops from each folder" if plan.limit else ""
    known = (
        f"was fitted on {seen:,} of these crops, which flatters the signature. Its row for new crops leaves those out "
        "of the scoring."
        if seen
        else "was fitted on none of these files."
    )
    return Section(
        "Crops",
        [
            f"Seed {plan.seed}, {plan.folds} folds{sample}. Exact copies that were left out: {crops.copies:,}. "
            f"Always answering with the commoner label would score an accuracy of {max(share, 1 - share):.3f}. "
            "Crops are split at random, so those cut from one photo can be on both sides, which flatters every row.",
            f"The shipped crack hash (recipe {shipped_hasher().recipe}) {known} It knows a file by its SHA-256, so it "
            "cannot tell a crop that was cut or saved anew from one of its training photos.",
        ],
        [Table("folders", ["label", "folder", "size", "crops", "seen by the crack hash"], rows)],
    )


def splits_table(crops: Crops, folds: Sequence[Split]) -> Table:
    """List each crop with its label and the fold that it is tested in."""
    fold_of = {crop: str(number) for number, split in enumerate(folds, 1) for crop in split.unseen}
    rows: list[list[Cell]] = [
        [one_line(str(path)), LABELS[bool(cracked)], fold_of.get(crop, "held out"), bool(crops.seen[crop])]
        for crop, (path, cracked) in enumerate(zip(crops.paths, crops.cracked, strict=True))
    ]
    return Table("crops", ["file", "label", "fold", "seen by the crack hash"], rows)


def signature_figures(crops: Crops, folds: Sequence[Predictions]) -> dict[str, Figures | None]:
    """Score the signature on all crops, and if the crack hash was fitted on some, on the others alone."""
    rows = {"signature": figures(folds, crops.cracked)}
    if crops.seen.any():
        rows["signature, new crops"] = figures([each.among(~crops.seen) for each in folds], crops.cracked)
    return rows
