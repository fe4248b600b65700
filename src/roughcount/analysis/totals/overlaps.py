"""Sorting pictures into groups that overlap, with a homography between any two of a group."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import shortest_path

from roughcount.analysis.totals.homography import Floats, Homography, inverse, overlap
from roughcount.analysis.totals.registration import Features, likeness, register
from roughcount.progress import Progress

# A picture is compared in full with its likeliest few, and as many again while it is unjoined.
_TRIES = 8

Links = Mapping[tuple[int, int], Homography]


@dataclass(frozen=True, eq=False)
class Layout:
    """Pictures that are joined. `between[i, j]` leads from `members[i]` to `members[j]`.

    There is no common plane, so a pan may turn a full circle, and an error at one end of a
    street does not reach the other.
    """

    members: list[int]
    between: Floats

    def only(self, kept: Sequence[int]) -> "Layout":
        return Layout([self.members[each] for each in kept], self.between[np.ix_(kept, kept)])


def find_groups(features: Sequence[Features], followed: Links, progress: Progress) -> list[Layout]:
    """`followed` has the rough links that a video's motion gave, each from its earlier frame."""
    hints = {
        (i, j): likeness(features[i], features[j]) for i, j in combinations(range(len(features)), 2)
    }
    joined, tries = DisjointSet(range(len(features))), Counter[int]()
    links = dict(followed)
    for pair in followed:
        joined.merge(*pair)
    likeliest = sorted(hints, key=lambda pair: (pair not in followed, -hints[pair]))
    bridging = Counter[int]()
    for i, j in progress.track("Joining pictures", likeliest):
        if (i, j) in followed or min(tries[i], tries[j]) < _TRIES:
            tries.update((i, j))
        elif not joined.connected(i, j) and min(bridging[i], bridging[j]) < _TRIES:
            bridging.update((i, j))
        else:
            continue
        if (found := register(features[i], features[j])) is not None:
            links[i, j] = found
            joined.merge(i, j)
    return [_layout(sorted(members), links) for members in sorted(joined.subsets(), key=min)]


def find_place(picture: Features, among: Sequence[Features]) -> tuple[int, Homography] | None:
    """Which of the others one more picture overlaps, and the homography to it."""
    for index in sorted(range(len(among)), key=lambda n: -likeness(picture, among[n]))[:_TRIES]:
        if (link := register(picture, among[index])) is not None:
            return index, link
    return None


def _layout(members: list[int], links: Links) -> Layout:
    """Pictures that were not matched to each other are related through those that were."""
    place = {member: index for index, member in enumerate(members)}
    costs = np.zeros((len(members), len(members)))
    steps = {}
    for (first, second), link in links.items():
        if first in place:
            i, j = place[first], place[second]
            steps[i, j], steps[j, i] = link, inverse(link)
            # The fewest steps, and of those the widest overlaps.
            costs[i, j] = 1.5 - min(overlap(link)) / 2
    distances, before = shortest_path(costs, directed=False, return_predecessors=True)
    between = np.tile(np.eye(3), (*costs.shape, 1, 1))
    for i in range(len(members)):
        for j in np.argsort(distances[i])[1:]:
            chained = steps[before[i, j], j] @ between[i, before[i, j]]
            between[i, j] = chained / np.cbrt(np.linalg.det(chained))
    # Two ways of the same length would disagree about whose a place is.
    later = np.tril_indices(len(members), -1)
    between[later] = np.linalg.inv(between[later[::-1]])
    return Layout(members, between)
