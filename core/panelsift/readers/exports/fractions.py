"""The runs that are fractions of one sample, joined as MSstats joins them."""

from collections import Counter

from panelsift.readers.exports.description import LongExport, first_present, present
from panelsift.readers.exports.long_scan import LongScan


def joined_fractions(scan: LongScan, export: LongExport) -> list[tuple[str, ...]] | None:
    """For each run and channel, the name and channel of the sample that it is part of. None if there are no parts."""
    runs = list(scan.samples.codes)

    def by_run(column: int | None) -> list[str] | None:
        """None unless the column has one value a run."""
        levels = scan.levels.get(-1 if column is None else column, {})
        cells = [min(levels[run]) for run in range(len(runs)) if len(levels.get(run, ())) == 1]
        return cells if len(cells) == len(runs) and all(cells) else None

    known = {name: by_run(column) for name, column in present(scan.table, export.specimen).items()}
    specimen = {name: cells for name, cells in known.items() if cells}
    fractions = by_run(first_present(scan.table, export.fraction))
    if fractions is None and scan.has_channels and len(specimen) == len(export.specimen):
        # MSstatsTMT's input needs no column of fractions: they are the runs of one injection of a mixture.
        fractions = [run[0] for run in runs]
    if fractions is None or export.specimen[0] not in specimen:
        return None
    # A fraction that was measured again, with no column that says so, belongs to another injection of the sample.
    injections: Counter[tuple[str, ...]] = Counter()
    wholes = {}
    for index in sorted(range(len(runs)), key=lambda index: (len(runs[index][0]), runs[index])):
        parts = tuple(cells[index] for cells in specimen.values())
        injections[key := (*parts, *runs[index][1:], fractions[index])] += 1
        wholes[index] = (*parts, str(injections[key]))
    if len({(wholes[index], *run[1:]) for index, run in enumerate(runs)}) == len(runs):
        return None
    # The name has the first part, and then only those that it takes to tell the samples apart.
    distinct, used = set(wholes.values()), [0]
    for position in range(1, len(specimen) + 1):
        before = {tuple(whole[at] for at in used) for whole in distinct}
        if len({tuple(whole[at] for at in [*used, position]) for whole in distinct}) > len(before):
            used.append(position)
    return [("_".join(wholes[index][at] for at in used), *run[1:]) for index, run in enumerate(runs)]
