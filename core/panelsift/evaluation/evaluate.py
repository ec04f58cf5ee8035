"""The one way in which recipes are judged: fit each on every split, and predict what the split held out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from panelsift.base.arrays import Arrays
from panelsift.base.schema import Floats, Ints
from panelsift.base.shards import SHARD_SECONDS, Shard, ranges
from panelsift.base.work import Rates, Work
from panelsift.models.recipe import Fit, Fold, Part, Recipe, Record
from panelsift.outcomes import Outcome, Scored
from panelsift.preprocessing.training import Preprocessor
from panelsift.study.resampling.splits import Splits

_WHOLE = Part()


def evaluate(recipes: Mapping[str, Recipe], folds: Iterable[Fold], part: Part = _WHOLE) -> dict[str, Record]:
    """Each recipe's records of these folds, joined: predictions follow one another, and the rest gets a fold axis."""
    records: dict[str, list[Record]] = defaultdict(list)
    for fold in folds:
        for name, recipe in recipes.items():
            if not part.number or recipe.divisible_work(fold):
                records[name].append(recipe.held_out(fold, part))
        fold.forget()
    return {name: _stacked(own) for name, own in records.items()}


def _stacked(records: list[Record]) -> Record:
    values, calls, chosen, merit = zip(*records, strict=True)
    calls_as_bytes: Any = np.concatenate(calls, axis=1, dtype=np.int8)
    return Record(
        np.concatenate(values, axis=1), calls_as_bytes, np.array(chosen).swapaxes(0, 1), np.array(merit).swapaxes(0, 1)
    )


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One recipe's record of all the splits, beside the truth."""

    record: Record
    outcome: Outcome
    subjects: Ints
    splits: Splits
    prevalence: float | None = None

    @cached_property
    def _tests(self) -> tuple[Ints, ...]:
        return np.nonzero(self.splits.held_out)

    def scored(self, variant: int | Ints = 0) -> Scored:
        """Of one variant, or of one for each split."""
        split, sample = self._tests
        rows = (variant[split] if isinstance(variant, np.ndarray) else variant), np.arange(len(split))
        values: Floats = self.record.values[rows]
        return Scored(
            self.outcome.take(sample),
            sample,
            self.subjects[sample],
            split,
            values,
            self.record.calls[rows].astype(np.int64),
            self.splits.inflation,
            self.splits.optimism,
            self.prevalence,
        )


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`evaluate` on every split, in shards. No result depends on where they are cut."""

    recipes: Mapping[str, Recipe]
    preprocessor: Preprocessor
    splits: Splits

    def folds(self, start: int = 0, stop: int | None = None, outcome: Outcome | None = None) -> Iterator[Fold]:
        outcome = outcome or self.preprocessor.study.outcome
        for training, held_out in zip(self.splits.training[start:stop], self.splits.held_out[start:stop], strict=True):
            yield Fold(self.preprocessor.training_set(training.nonzero()[0]), held_out.nonzero()[0], outcome)

    def split_work(self, shared: Work) -> Work:
        """Of one split. `shared` is what its recipes compute once between them."""
        fold = next(self.folds())
        return sum((recipe.work(fold) for recipe in self.recipes.values()), shared)

    def shards(self, rates: Rates, shared: Work) -> list[Shard]:
        """Short splits share a shard, and long ones are cut into parts if a recipe allows it."""
        fold, seconds = next(self.folds()), rates.seconds(self.split_work(shared))
        divisible = sum(rates.seconds(recipe.divisible_work(fold) or Work()) for recipe in self.recipes.values())
        if (n_parts := parts_for(divisible, seconds - divisible)) == 1:
            return ranges(len(self.splits), seconds)
        return [
            {"start": split, "stop": split + 1, "part": part, "parts": n_parts}
            for split in range(len(self.splits))
            for part in range(n_parts)
        ]

    def run(self, shard: Shard) -> Arrays:
        part = Part(shard.get("part", 0), shard.get("parts", 1))
        records = evaluate(self.recipes, self.folds(shard["start"], shard["stop"]), part)
        return {
            f"{name}/{field}": array for name, record in records.items() for field, array in record._asdict().items()
        }

    def collect(self, outputs: Iterable[tuple[Shard, Arrays]]) -> dict[str, Record]:
        """From each shard and its output, in their order."""
        records: dict[str, list[Record]] = defaultdict(list)
        for shard, output in outputs:
            for name in self.recipes:
                if f"{name}/values" in output:
                    record = Record(*(output[f"{name}/{field}"] for field in Record._fields))
                    records[name].append(_better(records[name].pop(), record) if shard.get("part") else record)
        return {
            name: Record(*(np.concatenate(parts, axis=1) for parts in zip(*own, strict=True)))
            for name, own in records.items()
        }


def scored_by(fit: Fit, rows: Ints, prevalence: float | None = None) -> Scored:
    """One model's predictions of some samples."""
    study = fit.training.preprocessor.study
    return Scored(
        study.outcome.take(rows), rows, study.subjects[rows], 0 * rows, *fit.predict(rows), prevalence=prevalence
    )


def parts_for(seconds: float, repeated: float) -> int:
    """Into how many parts to cut this much work, where each part must first do `repeated` seconds again."""
    # An even number of parts ends together on any even number of cores, and many are tapered, so need to be more.
    parts = max(1, 2 * round(seconds / max(SHARD_SECONDS, 2 * repeated) / 2 + 0.3))
    return parts * 3 // 2 if parts >= 8 else parts


def _better(first: Record, second: Record) -> Record:
    """Of two parts of one split, variant by variant."""
    wins = [mine > theirs for mine, theirs in zip(second.merit.tolist(), first.merit.tolist(), strict=True)]
    rows = np.arange(len(wins))
    return Record(*(np.stack(pair)[np.array(wins, dtype=np.int64), rows] for pair in zip(first, second, strict=True)))
