"""Features that were chosen on some samples look good on those samples, however these are then split.

So a project remembers what each experiment chose, and on which samples.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from panelsift.base.errors import InputError, quoted
from panelsift.base.groups import evenly_spaced
from panelsift.data.fingerprints import development_marks, recognised
from panelsift.stats.false_discovery import hypergeometric_tail
from panelsift.study.study import Study

_MOST_SAMPLES = 2000
_MOST_PANELS = 3
# A longer list that holds an earlier winner still leaves most of the choice to each fold.
_SHORT_LIST = 100
_CUT_TABLE = "dataset_id"


@dataclass(frozen=True)
class Choice:
    """What an experiment picked from `n_offered` features by looking at the outcomes of the marked samples."""

    n_offered: int
    # What it reported as best, and the wider circle that it showed to be good.
    panels: list[list[str]]
    favoured: list[str]
    # A function, since most choices are ruled out before their marks are needed.
    marks: Callable[[], list[str]]
    experiment_id: str | None = None

    @property
    def winners(self) -> set[str]:
        return {feature for panel in self.panels for feature in panel}


# The project's choices that were made among more than this many features.
EarlierChoices = Callable[[int], Iterable[Choice]]


def choice_of(study: Study, n_offered: int, panels: Sequence[Sequence[str]], favoured: Iterable[str]) -> Choice | None:
    """None where nothing was left out. Features that were in every model by order do not belong in `panels`."""
    best = [list(panel) for panel in panels if 0 < len(panel) < n_offered]
    if not best:
        return None
    favoured = list(favoured)
    rows = study.rows[evenly_spaced(len(study), _MOST_SAMPLES)]
    return Choice(
        n_offered=n_offered,
        panels=best,
        favoured=favoured if len(favoured) <= n_offered / 2 else [],
        marks=lambda: development_marks(study.dataset, rows, *best[:_MOST_PANELS]),
    )


def refuse_chosen_features(earlier: EarlierChoices, judged: Study, named: Mapping[str, Collection[str]]) -> None:
    """`judged` are the samples that an estimate will be measured on.

    `named` has each list of features that a spec confines itself to, by the field that gave it. A table may also
    have been cut down to an earlier choice before it was uploaded.
    """
    named = {**named, _CUT_TABLE: judged.features}
    named = {field: set(features) for field, features in named.items() if features}
    for choice in earlier(min(map(len, named.values()))):
        for field, features in named.items():
            taken = _taken_from(choice, set(features))
            if not taken or (field == _CUT_TABLE and not _was_cut_to(choice, set(features))):
                continue
            if len(same := recognised(choice.marks(), judged.dataset, judged.rows, choice.panels[:_MOST_PANELS])):
                raise InputError(
                    f"This project chose {quoted(taken)} on these same samples: experiment {choice.experiment_id!r} "
                    f"picked {'it' if len(taken) == 1 else 'them'} from {choice.n_offered:,} features, and saw at "
                    f"least {len(same)} of the samples. No fold can undo that, so the estimate would be too good. "
                    "Search all the features again, or lock the panel and evaluate it on new samples. If the list "
                    'was fixed before anyone looked at these data, set "prespecified": true.',
                    code="features_chosen_on_these_samples",
                    field=field,
                )


def _was_cut_to(choice: Choice, features: set[str]) -> bool:
    """A small assay may well include an earlier winner, so more is asked of a whole table than of a list."""
    good = choice.winners.union(choice.favoured)
    by_chance = hypergeometric_tail(len(features & good), len(good), len(features), choice.n_offered)
    return features <= choice.winners or by_chance < 1e-5


def _taken_from(choice: Choice, features: set[str]) -> list[str]:
    """The features that the list owes to the choice. Empty where chance explains what they have in common."""
    if len(features) >= choice.n_offered:
        return []
    winners, good = choice.winners, choice.winners.union(choice.favoured)
    share, by_chance = len(features & winners) / len(features), len(winners) / choice.n_offered
    is_surprising = len(features) <= _SHORT_LIST and (
        hypergeometric_tail(len(features & winners), len(winners), len(features), choice.n_offered) < 0.001
    )
    is_mostly_good = len(features & good) / len(features) > max(0.5, 1.5 * len(good) / choice.n_offered)
    is_in_a_panel = any(features <= set(panel) for panel in choice.panels)
    is_taken = is_in_a_panel or share >= max(0.2, 2 * by_chance) or is_surprising or is_mostly_good
    return sorted(features & good) if is_taken else []
