"""How a search divides its evaluations between exploring and climbing."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat, zip_longest

from ..evaluation import time_left
from .axes import Axis
from .climb import TIE, Climber
from .hunt import Hunt
from .recipes import Address, Recipe, Source, following
from .trials import FAR, NO_RATIO, Trial

Heats = Sequence[tuple[int, float]]

_PILOT = 12
_FIRST_ROUND = 600
_EXPLORING = 0.3
_HEATS = ((5, 0.06), (3, 0.08), (1, 0.16))
"""How many climbers each heat keeps, and the share of the budget that each may spend."""
_NEAR_MISS = 0.05
_OVERTIME = ((2, 0.12), (1, 0.16))
_EDGE_HEATS = ((2, 0.5),)
_EDGE_WIDTH = 1e-5
_VARIETIES = (0.15, 0.4, 0.7, 1.0, 1.0)
"""Examples with most choices at their simplest lie near the equality cases."""


def search(hunt: Hunt, budget: float) -> None:
    """Spend the budget, unless the hunt raises `Settled` first."""
    climbed: set[Trial] = set()
    everyone: list[Climber] = []
    with hunt.allowance(budget):
        for size, share in _rounds(budget):
            _explore(hunt, max(share * size, 1))
            _search_edges(hunt, share / 2 * size)
            count, climbers = len(hunt.trials), _climbers(hunt, climbed)
            climbed.update(climber.best for climber in climbers[: _HEATS[0][0]])
            everyone += climbers
            _race(hunt, climbers, _HEATS, size)
            climbed.update(hunt.trials[count:])
    # A near miss that is no equality case is how a narrow violation looks from a little way off.
    for goal in _goals(hunt):
        if -_NEAR_MISS < max(trial.score(goal) for trial in hunt.trials) < -TIE:
            rivals = _by_promise([climber for climber in everyone if climber.goal == goal])
            _race(hunt, rivals, _OVERTIME, budget)
            return


def _rounds(budget: float) -> Iterator[tuple[float, float]]:
    """The size of each round, and its share for exploring. The last kind repeats for ever.

    Several short rounds find more than one long one, so a large budget starts small and doubles.
    """
    halvings = math.ceil(math.log2(budget / _FIRST_ROUND))
    sizes = [budget / 2**n for n in range(halvings, 0, -1)] or [budget]
    yield from ((size, _EXPLORING) for size in sizes)
    yield from repeat((sizes[-1], _EXPLORING / 4))


def affordable(hunt: Hunt, budget: float, least: float) -> float:
    """The budget, halved until it fits the time left. The pace is taken on a few examples."""
    hunt.attempt(Source())  # This one also pays for imports.
    if budget < 2 * least:
        return budget
    start = time.monotonic()
    _explore(hunt, _PILOT)
    pace = (time.monotonic() - start) / _PILOT
    while budget >= 2 * least and 2 * pace * budget > time_left():
        budget /= 2
    return budget


def _race(hunt: Hunt, climbers: list[Climber], heats: Heats, budget: float) -> None:
    for kept, share in heats:
        climbers = [climber for climber in climbers if not climber.finished][:kept]
        for climber in climbers:
            with hunt.allowance(share * budget):
                climber.climb()
        climbers = _by_promise(climbers)


def _by_promise(climbers: list[Climber]) -> list[Climber]:
    """Equality cases score best of all, but have nowhere to go; rivals in one family are alike."""
    ranks, families = {}, set()
    for climber in sorted(climbers, key=lambda climber: -climber.score):
        family = climber.goal, climber.best.structure
        ranks[climber] = abs(climber.score) < TIE, family in families, -climber.score
        families.add(family)
    return sorted(climbers, key=ranks.__getitem__)


def _explore(hunt: Hunt, evaluations: float) -> None:
    """Draw at random; later also keep a good example but for one argument."""
    random, halfway = hunt.random, hunt.spent + evaluations / 2
    parents: Sequence[Trial] = ()
    with hunt.allowance(evaluations):
        while True:
            if not parents and hunt.spent > halfway:
                parents = [climber.best for climber in _climbers(hunt, set())]
            kept: Recipe = {}
            if parents and len(hunt.conjecture.strategies) > 1 and random.random() < 0.5:
                redrawn = random.choice(list(hunt.conjecture.strategies))
                kept = {a: g for a, g in random.choice(parents).recipe.items() if a[0] != redrawn}
            hunt.attempt(Source(following(kept, {}), random, random.choice(_VARIETIES)))


def _search_edges(hunt: Hunt, evaluations: float) -> None:
    """Hypotheses that are slightly too wide fail just inside their edge, so go there."""
    if not any(trial.rejected for trial in hunt.explored):
        return
    admitted = [trial for trial in hunt.explored if trial.informative]
    edges = []
    with hunt.allowance(evaluations):
        for trial in hunt.random.sample(admitted, len(admitted)):
            if edge := _at_edge(hunt, trial):
                edges.append(edge)
    # Free to leave the edge, a climber would be drawn off to some trivial equality case.
    climbers = [
        Climber(hunt, g, e, held=hunt.binding) for e in edges for g in range(len(e.relations))
    ]
    _race(hunt, _by_promise(climbers), _EDGE_HEATS, evaluations)


def _at_edge(hunt: Hunt, trial: Trial) -> Trial | None:
    """The example with one number moved as far as the hypotheses allow, if they stop any."""
    axes = {a: gene.axis for a, gene in trial.recipe.items() if gene.continuous and gene.axis}
    for address in sorted(axes, key=lambda a: (a not in hunt.binding, hunt.random.random())):
        if edge := _bisect_to_edge(hunt, trial, address, axes[address]):
            hunt.binding.add(address)
            return edge
    return None


def _bisect_to_edge(hunt: Hunt, trial: Trial, address: Address, axis: Axis) -> Trial | None:
    def moved(position: float) -> Trial:
        return hunt.changed(trial, {address: axis.at(position)})

    inside, edge = axis.position(trial.recipe[address].value), trial
    outside = next((end for end in hunt.random.sample([0.0, 1.0], 2) if moved(end).rejected), None)
    if outside is None:
        return None
    while abs(outside - inside) > _EDGE_WIDTH:
        middle = (inside + outside) / 2
        if (found := moved(middle)).rejected:
            outside = middle
        else:
            inside, edge = middle, found
    return edge


def _climbers(hunt: Hunt, climbed: set[Trial]) -> list[Climber]:
    """Promising starts that differ from each other, taking each goal in turn."""
    trials = [trial for trial in hunt.trials if trial not in climbed and not trial.fixed]
    ranked = [
        [Climber(hunt, goal, trial) for trial in _starts(trials, goal)] for goal in _goals(hunt)
    ]
    ranked.sort(key=lambda climbers: -climbers[0].score if climbers else math.inf)
    return [climber for rank in zip_longest(*ranked) for climber in rank if climber]


def _goals(hunt: Hunt) -> list[int]:
    """Every relation, and every branch that has only ever gone one way."""
    goals = {goal for trial in hunt.trials for goal in trial.scores}
    flipped = {g for trial in hunt.trials for g, score in trial.scores.items() if g < 0 < score}
    return sorted(goals - flipped)


def _starts(trials: Sequence[Trial], goal: int) -> list[Trial]:
    """The best few without near copies, and the best of two kinds that scores rank unfairly."""
    scored = [trial for trial in trials if trial.score(goal) not in (-FAR, -math.inf)]
    scored.sort(key=lambda trial: -trial.score(goal))
    # Equality cases tend to lie in the simplest families, however far off their samples are.
    simple = (t for t in scored if t.has_simplest_structure and abs(t.score(goal)) > TIE)
    unsigned = (trial for trial in scored if -FAR < trial.score(goal) <= NO_RATIO)
    chosen: list[Trial] = []
    for trial in chain(scored[:1], islice(simple, 1), islice(unsigned, 1), scored):
        same_score = any(abs(trial.score(goal) - other.score(goal)) < TIE for other in chosen)
        if not same_score and not any(_alike(trial, other) for other in chosen):
            chosen.append(trial)
        if len(chosen) == _HEATS[0][0]:
            break
    return chosen


def _alike(a: Trial, b: Trial) -> bool:
    """Of one structure, and close together in view of how many numbers they have."""
    if a.structure != b.structure or len(a.recipe) != len(b.recipe):
        return False
    gaps = [
        abs(one.axis.position(one.value) - one.axis.position(other.value))
        for one, other in zip(a.recipe.values(), b.recipe.values(), strict=True)
        if one.axis and one.continuous and other.continuous
    ]
    return max(gaps, default=0.0) <= 0.1 * len(gaps)
