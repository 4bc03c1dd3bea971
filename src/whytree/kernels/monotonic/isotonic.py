"""Weighted isotonic regression on any partial order, by minimum cuts (Maxwell and Muckstadt 1985).

The vertices that end at or above a group's mean are a minimum cut of it. Each vertex's excess over the mean flows up
the order to vertices that fall short, and those that can no longer reach any shortfall are the upper side. The two
sides are then solved apart, each starting from the flow that it has. A group that has no cut is pooled at its mean.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced

VERTEX = np.dtype(
    [
        ("excess", "f8"),  # its weight times its height above its group's mean, less what has flowed out
        ("first", "i4"),  # of its arcs
        ("stop", "i4"),  # after the last of those that stay within its group
        ("distance", "i4"),  # at most, in arcs, from a shortfall
        ("is_queued", "?"),
        ("is_upper", "?"),
    ],
    align=True,
)

# A pair has an arc each way. `pair` is twice its number, plus 1 for the arc that goes down and can only return flow.
ARC = np.dtype([("to", "i4"), ("pair", "u4")], align=True)

# Some connected vertices that are still to be solved: their span in `members`, the bounds that earlier cuts have put on
# them, and the level from which their excesses were measured.
GROUP = np.dtype([("start", "i4"), ("stop", "i4"), ("low", "f8"), ("high", "f8"), ("level", "f8")], align=True)

_UNREACHED = 1 << 30  # as a distance
_ROUNDING = 1e-12  # of a group's weight times its range: a smaller shortfall is only rounding error


class Network(NamedTuple):
    """The vertices' values and weights, and room to solve them. Each array but two has an entry for each vertex."""

    values: Array  # which are replaced by the solution
    weights: Array  # all positive
    vertices: Array  # VERTEX
    arcs: Array  # ARC, two for each pair
    flows: Array  # by pair
    members: Array  # int32: the vertices, with each group's together
    queue: Array  # int32
    groups: Array  # GROUP


@inlined
def _link(network: Network, pairs: Array, n_vertices: int) -> int:
    """Make the pairs' arcs, and list the vertices that have any in `members`. Returns the number of those."""
    vertices = network.vertices
    for number in range(n_vertices):
        vertices[number].stop = 0
    for pair in range(len(pairs)):
        vertices[at(pairs[pair, 0])].stop += 1
        vertices[at(pairs[pair, 1])].stop += 1
    n_arcs = 0
    n_members = 0
    for number in range(n_vertices):
        vertex = vertices[number]
        network.members[at(n_members)] = number
        n_members += vertex.stop > 0
        vertex.first = n_arcs
        n_arcs += vertex.stop
        vertex.stop = vertex.first
        vertex.excess = network.weights[number] * network.values[number]
        vertex.distance = 0
        vertex.is_queued = False
        vertex.is_upper = False
    for pair in range(len(pairs)):
        network.flows[pair] = 0.0
        for end in range(2):
            vertex = vertices[at(pairs[pair, end])]
            arc = network.arcs[at(vertex.stop)]
            arc.to = pairs[pair, 1 - end]
            arc.pair = 2 * pair + end
            vertex.stop += 1
    return n_members


@called
def _measure_distances(network: Network, members: Array, tolerance: float) -> int:
    """Give each member its distance from a shortfall, and list those that can reach one in the queue, nearest first."""
    vertices = network.vertices
    queue = network.queue
    n_reached = 0
    for number in members:
        vertex = vertices[at(number)]
        is_short = vertex.excess < -tolerance
        vertex.distance = 0 if is_short else _UNREACHED
        vertex.is_queued = False
        queue[at(n_reached)] = number
        n_reached += is_short
    place = 0
    while place < n_reached < len(members):
        vertex = vertices[at(queue[at(place)])]
        place += 1
        for arc in sliced(network.arcs, vertex.first, vertex.stop):
            other = vertices[at(arc.to)]
            is_open = (arc.pair & 1 != 0) | (network.flows[at(arc.pair >> 1)] > 0)  # from the other end
            if is_open & (other.distance == _UNREACHED):
                other.distance = vertex.distance + 1
                queue[at(n_reached)] = arc.to
                n_reached += 1
    return n_reached


@inlined
def _room(network: Network, arc: Any) -> float:
    """How much more may flow along an arc."""
    return network.flows[at(arc.pair >> 1)] if arc.pair & 1 else math.inf


@inlined
def _send(network: Network, vertex: Any, arc: Any, amount: float) -> None:
    vertex.excess -= amount
    network.vertices[at(arc.to)].excess += amount
    network.flows[at(arc.pair >> 1)] += -amount if arc.pair & 1 else amount


@inlined
def _fill_neighbours(network: Network, vertex: Any) -> int:
    """Make up what shortfalls a vertex can beside it. Returns the least distance of a neighbour that it can send to."""
    nearest = _UNREACHED
    for arc in sliced(network.arcs, vertex.first, vertex.stop):
        other = network.vertices[at(arc.to)]
        room = _room(network, arc)
        if (other.excess < 0) & (room > 0):
            amount = min(vertex.excess, -other.excess, room)
            _send(network, vertex, arc, amount)
            if vertex.excess == 0:
                break
            room -= amount
        nearest = min(nearest, other.distance if room > 0 else _UNREACHED)
    return nearest


@called
def _push_excess(network: Network, n_reached: int) -> bool:
    """Push excess towards the shortfalls, until the distances need measuring again. Returns whether there was any.

    This is Goldberg and Tarjan's push and relabel, with the queue as a ring.
    """
    vertices = network.vertices
    queue = network.queue
    n_queued = 0
    for place in range(n_reached):
        vertex = vertices[at(queue[place])]
        vertex.is_queued = vertex.excess > 0
        queue[at(n_queued)] = queue[place]
        n_queued += vertex.is_queued
    if n_queued == 0:
        return False

    front = 0
    relabels_left = 1 + n_reached // 2  # by then, the work has been about that of measuring
    while n_queued > 0 and relabels_left > 0:
        vertex = vertices[at(queue[at(front)])]
        front = front + 1 if front + 1 < n_reached else 0
        n_queued -= 1
        vertex.is_queued = False
        while vertex.excess > 0:
            nearest = _fill_neighbours(network, vertex)
            if vertex.excess == 0 or nearest == _UNREACHED:
                break
            relabels_left -= nearest >= vertex.distance
            vertex.distance = nearest + 1
            for arc in sliced(network.arcs, vertex.first, vertex.stop):
                other = vertices[at(arc.to)]
                if other.distance != nearest or _room(network, arc) == 0:
                    continue
                _send(network, vertex, arc, min(vertex.excess, _room(network, arc)))
                if not other.is_queued:
                    other.is_queued = True
                    back = front + n_queued
                    queue[at(back if back < n_reached else back - n_reached)] = arc.to
                    n_queued += 1
                if vertex.excess == 0:
                    break
    return True


@inlined
def _gather(network: Network, seed: int, start: int) -> int:
    """List, from `start` in the queue, all that is connected to a vertex on its side of the cut. Returns the end.

    Arcs that cross the cut are dropped. A vertex that has been listed is marked with a negative distance.
    """
    vertices = network.vertices
    network.queue[at(start)] = seed
    vertices[at(seed)].distance = -1
    place = start
    stop = start + 1
    while place < stop:
        vertex = vertices[at(network.queue[at(place)])]
        place += 1
        n_kept = vertex.first
        for arc in sliced(network.arcs, vertex.first, vertex.stop):
            number = arc.to
            pair = arc.pair
            other = vertices[at(number)]
            is_kept = other.is_upper == vertex.is_upper
            network.arcs[at(n_kept)].to = number
            network.arcs[at(n_kept)].pair = pair
            n_kept += is_kept
            if is_kept & (other.distance >= 0):
                other.distance = -1
                network.queue[at(stop)] = number
                stop += 1
        vertex.stop = n_kept
    return stop


@called
def _divide(network: Network, span: tuple[int, int], bounds: tuple[float, float, float], n_groups: int) -> int:
    """Stack each connected part of the two sides of a cut as a group, and return the new number of groups.

    `bounds` are those of the lower side and of the upper, which share the level of the cut as the middle one.
    """
    first, stop = span
    low, level, high = bounds
    members = sliced(network.members, first, stop)
    n_listed = plain(0)
    for number in members:
        vertex = network.vertices[at(number)]
        if vertex.distance < 0:
            continue
        group = network.groups[at(n_groups)]
        group.start = first + n_listed
        n_listed = _gather(network, number, n_listed)
        group.stop = first + n_listed
        group.low = level if vertex.is_upper else low
        group.high = high if vertex.is_upper else level
        group.level = level
        n_groups += 1
    for place in range(len(members)):
        members[place] = network.queue[place]
    return n_groups


@inlined
def _mean_and_scale(network: Network, members: Array) -> tuple[float, float]:
    """The members' weighted mean, which is exact if they are all equal; and their weight times their range."""
    weight = 0.0
    total = 0.0
    least = math.inf
    most = -math.inf
    for number in members:
        value = network.values[at(number)]
        weight += network.weights[at(number)]
        total += network.weights[at(number)] * value
        least = min(least, value)
        most = max(most, value)
    return min(max(total / weight, least), most), weight * (most - least)


@called
def solve_isotonic(network: Network, pairs: Array, n_vertices: int) -> None:
    """Replace the values with the nearest, by weighted squares, in which no pair's first is above its second.

    Rounding cannot break the order, since each side of a cut is bounded by the very float at which it was cut.
    """
    n_members = _link(network, pairs, n_vertices)
    n_groups = _divide(network, (plain(0), n_members), (-math.inf, 0.0, math.inf), plain(0))
    for place in range(n_groups):  # that was no cut, and so bounds nothing
        network.groups[place].high = math.inf
    while n_groups:
        n_groups -= 1
        group = network.groups[at(n_groups)]
        span = (int(group.start), int(group.stop))
        members = sliced(network.members, span[0], span[1])
        mean, scale = _mean_and_scale(network, members)
        mean = min(max(mean, group.low), group.high)
        n_lower = 0
        if scale > 0:
            for number in members:
                network.vertices[at(number)].excess += network.weights[at(number)] * (group.level - mean)
            n_lower = _measure_distances(network, members, _ROUNDING * scale)
            while _push_excess(network, n_lower):
                n_lower = _measure_distances(network, members, _ROUNDING * scale)
        if 0 < n_lower < len(members):
            for number in members:
                vertex = network.vertices[at(number)]
                vertex.is_upper = vertex.distance == _UNREACHED
            n_groups = _divide(network, span, (group.low, mean, group.high), n_groups)
        else:
            for number in members:
                network.values[at(number)] = mean
