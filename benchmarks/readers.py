"""Reading large tables against Polars' own parse of the same file, and how peak memory grows with the data.

Each reading runs in a process of its own, after a small one that loads the libraries. Linux only.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from panelsift.readers import read

N_PROTEINS = 2500
PEPTIDES_A_PROTEIN = 4


def intensities(rng, shape):
    return np.exp2(rng.normal(18, 2, shape)).round(2)


def wide_table(n_values, rng):
    n_samples = n_values // 10_000
    values = intensities(rng, (n_samples, 10_000))
    values[rng.random(values.shape) < 0.2] = np.nan
    about = {"sample": [f"S{row}" for row in range(n_samples)], "group": rng.choice(["case", "control"], n_samples)}
    frame = pl.DataFrame(values, schema=[f"G{column}" for column in range(10_000)], nan_to_null=True, orient="row")
    return pl.DataFrame(about).hstack(frame)


def peptide_rows(n_rows):
    row = pl.int_range(n_rows, eager=True)
    peptide = row % (N_PROTEINS * PEPTIDES_A_PROTEIN)
    return row // (N_PROTEINS * PEPTIDES_A_PROTEIN), peptide // PEPTIDES_A_PROTEIN, peptide


def named(prefix, numbers):
    return prefix + numbers.cast(pl.String)


def long_table(n_rows, rng):
    run, _, feature = peptide_rows(n_rows)
    return pl.DataFrame({"sample": named("S", run), "protein": named("G", feature), "value": intensities(rng, n_rows)})


def diann_report(n_rows, rng):
    run, protein, peptide = peptide_rows(n_rows)
    columns = {
        "Run": named("plasma_run_", run),
        "Protein.Group": named("P", protein + 10_000),
        "Genes": named("GENE", protein),
        "PG.MaxLFQ": intensities(rng, n_rows)[(run * N_PROTEINS + protein).to_numpy()],
        "Precursor.Id": named("ELVISLIVESK", peptide),
        "Precursor.Normalised": intensities(rng, n_rows),
        "Q.Value": (rng.random(n_rows) / 99).round(6),
        "Global.PG.Q.Value": (rng.random(n_rows) / 100).round(6),
        "RT": (rng.random(n_rows) * 60).round(3),
    }
    return pl.DataFrame(columns)


def msstats_table(n_rows, rng):
    run, protein, peptide = peptide_rows(n_rows)
    frame = pl.DataFrame({"ProteinName": named("P", protein + 10_000), "PeptideSequence": named("ELVISK", peptide)})
    return frame.with_columns(
        PrecursorCharge=2,
        FragmentIon=pl.lit("y7"),
        ProductCharge=1,
        IsotopeLabelType=pl.lit("L"),
        Condition=named("group", run % 2),
        BioReplicate=named("person", run),
        Run=named("run", run),
        Intensity=intensities(rng, n_rows),
    )


WORKLOADS = {
    "wide table, 10,000 features": wide_table,
    "DIA-NN long report": diann_report,
    "MSstats long table": msstats_table,
    "plain long table": long_table,
}


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure_here(reader, path, small):
    parse = read if reader == "panelsift" else pl.read_csv
    parse(small)
    before, wall, cpu = megabytes("VmRSS"), time.perf_counter(), time.process_time()
    parse(path)
    cost = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "mb": megabytes("VmHWM") - before}
    print(json.dumps(cost))


def measure(reader, path, small):
    command = [sys.executable, "-m", "benchmarks.readers", "--measure", reader, str(path), str(small)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def medians(runs):
    return {key: float(np.median([run[key] for run in runs])) for key in runs[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--values", type=int, default=10_000_000, help="values in a wide table, rows in a long one")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure_here(*arguments.measure)
    with TemporaryDirectory() as folder:
        small, tenth, full = (Path(folder, f"{name}.csv") for name in ("small", "tenth", "full"))
        small.write_text("sample,group,A,B\nS1,case,1.5,2.5\nS2,control,3.5,4.5\n")
        for title, make in WORKLOADS.items():
            make(arguments.values // 10, np.random.default_rng(0)).write_csv(tenth)
            make(arguments.values, np.random.default_rng(0)).write_csv(full)
            turns = [
                [measure(reader, full, small) for reader in ("panelsift", "polars")] for _ in range(arguments.repeats)
            ]
            ours, theirs = map(medians, zip(*turns, strict=True))
            print(
                f"{title}, {full.stat().st_size / 2**20:,.0f} MB: {ours['wall']:.2f} s against Polars' "
                f"{theirs['wall']:.2f} s, {ours['wall'] / theirs['wall']:.1f}x the time "
                f"({ours['cpu']:.2f} and {theirs['cpu']:.2f} CPU s, {ours['cpu'] / theirs['cpu']:.1f}x). "
                f"Peak memory {ours['mb']:,.0f} MB (Polars: {theirs['mb']:,.0f}), "
                f"and {measure('panelsift', tenth, small)['mb']:,.0f} MB at a tenth of the size.",
                flush=True,
            )
    return None


if __name__ == "__main__":
    main()
