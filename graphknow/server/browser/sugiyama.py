"""Lays a directed graph out in layers from left to right, after Sugiyama.

Nodes are numbers. An arrow that skips layers passes each through a gap of its own, and a layer too tall to
take in is folded into several columns, which arrows reach along the lanes between its rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import ceil, sqrt
from statistics import fmean
from typing import NamedTuple

WIDTH, HEIGHT = 204, 62
_LAYER_GAP, _COLUMN_GAP, _ROW_GAP = 56, 28, 14
_ROW = HEIGHT + _ROW_GAP
# The room between layers, and for an arrow that passes one, if arrows have labels.
_LABELLED = 130, 36
_FEWEST_ROWS = 12
_MOST_GAPS = 3000
_SWEEPS = 5

Point = tuple[int, int]
Pair = tuple[int, int]


class Layout(NamedTuple):
    """The top left corner of each node, the SVG path of each arrow, and a place on it for a label."""

    corners: list[Point]
    paths: list[str]
    middles: list[Point]
    width: int
    height: int
    box: Point = (WIDTH, HEIGHT)


class _Place(NamedTuple):
    """`way_in` leads from the layer's left edge to the node, and `way_out` from it to the right edge."""

    corner: Point
    way_in: list[Point]
    way_out: list[Point]


def lay_out(count: int, arrows: Sequence[Pair], *, is_labelled: bool = False) -> Layout:
    layer_gap, lane = _LABELLED if is_labelled else (_LAYER_GAP, _ROW_GAP)
    ranks = _ranks(count, arrows)
    chains, room = {}, _MOST_GAPS
    for pair in sorted(arrows, key=lambda pair: abs(ranks[pair[0]] - ranks[pair[1]])):
        left, right = sorted(pair, key=ranks.__getitem__)
        between = range(ranks[left] + 1, ranks[right])
        room -= len(between)
        gaps = range(len(ranks), len(ranks) + len(between) * (room >= 0))
        ranks += between[: len(gaps)]
        chains[pair] = [left, *gaps, right]
    layers: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
    for node, rank in enumerate(ranks):
        layers[rank].append(node)
    links = [link for chain in chains.values() for link in pairwise(chain)]
    places = _places(layers, _heights(layers, links, count, lane), count, layer_gap)
    paths, middles = [], []
    for pair in arrows:
        chain = chains[pair]
        points = [point for a, b in pairwise(chain) for point in (*places[a].way_out, *places[b].way_in)]
        paths.append(_path(points if chain[0] == pair[0] else points[::-1]))
        # A long arrow has most room where it passes a layer.
        (x0, y0), (x, y) = places[chain[1 if len(chain) > 2 else 0]].way_out[-1], places[chain[1]].way_in[0]
        middles.append(((x0 + x) // 2, (y0 + y) // 2))
    corners = [places[node].corner for node in range(count)]
    width = max(x for x, _ in corners) + WIDTH
    return Layout(corners, paths, middles, width, max(y for _, y in corners) + HEIGHT)


def _ranks(count: int, arrows: Sequence[Pair]) -> list[int]:
    """Each node stands to the right of its sources, but for an arrow that closes a cycle."""
    onward: list[list[int]] = [[] for _ in range(count)]
    for source, dependent in arrows:
        onward[source].append(dependent)
    order = _in_order(onward)
    position = {node: index for index, node in enumerate(order)}
    ranks = [0] * count
    for node in order:
        for other in onward[node]:
            if position[other] > position[node]:
                ranks[other] = max(ranks[other], ranks[node] + 1)
    # A node moves up to the nearest of its dependents, if that makes its arrows no longer on the whole.
    sources = [0] * count
    for _, dependent in arrows:
        sources[dependent] += 1
    for node in reversed(order):
        later = [ranks[other] for other in onward[node] if position[other] > position[node]]
        if later and len(later) >= sources[node]:
            ranks[node] = min(later) - 1
    used = {rank: index for index, rank in enumerate(sorted(set(ranks)))}
    return [used[rank] for rank in ranks]


def _in_order(onward: list[list[int]]) -> list[int]:
    """Topological, as far as cycles allow: the reverse of the order in which a depth-first walk finishes."""
    finished, seen = [], set()
    for root in range(len(onward)):
        stack = [] if root in seen else [(root, iter(onward[root]))]
        seen.add(root)
        while stack:
            other = next((each for each in stack[-1][1] if each not in seen), None)
            if other is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(other)
                stack.append((other, iter(onward[other])))
    return finished[::-1]


def _rows(layer: list[int], count: int) -> int | None:
    """How many rows the layer is folded into, if it is."""
    rows = max(_FEWEST_ROWS, ceil(sqrt(count * 2.5)))
    return rows if sum(node < count for node in layer) > rows else None


def _heights(layers: list[list[int]], links: list[Pair], count: int, lane: int) -> dict[int, float]:
    """The height of each node's middle: as near to its neighbours' as the others leave room for.

    It sorts the layers too.
    """
    heights = {node: 0.0 for layer in layers for node in layer}
    before: dict[int, list[int]] = {node: [] for node in heights}
    after: dict[int, list[int]] = {node: [] for node in heights}
    for left, right in links:
        before[right].append(left)
        after[left].append(right)
    for sweep in range(_SWEEPS):
        near, far = (after, before) if sweep % 2 else (before, after)
        for layer in layers[::-1] if sweep % 2 else layers:
            wanted = {
                node: fmean([heights[each] for each in near[node] or far[node] or [node]]) for node in layer
            }
            layer.sort(key=wanted.__getitem__)
            if rows := _rows(layer, count):
                top = fmean(wanted.values()) - (rows - 1) * _ROW / 2
                heights |= {node: top + index * rows // len(layer) * _ROW for index, node in enumerate(layer)}
                continue
            # Many gaps share the room of a few.
            gap = min(lane, _ROW * 4 / len(layer))
            sizes = [_ROW if node < count else gap for node in layer]
            heights |= dict(zip(layer, _spread([wanted[node] for node in layer], sizes), strict=True))
    return heights


def _spread(wanted: list[float], sizes: list[float]) -> list[float]:
    """Halfway between pushing each down from the one above it, and up from the one below."""
    stacked = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
    shifts = [middle - offset for middle, offset in zip(wanted, stacked, strict=True)]
    down, up = accumulate(shifts, max), [*accumulate(shifts[::-1], min)][::-1]
    return [offset + (low + high) / 2 for offset, low, high in zip(stacked, down, up, strict=True)]


def _places(
    layers: list[list[int]], heights: dict[int, float], count: int, layer_gap: int
) -> dict[int, _Place]:
    places, left, top = {}, 0, min(heights.values())
    for layer in layers:
        nodes, rows = [node for node in layer if node < count], _rows(layer, count)
        columns = ceil(len(nodes) / rows) if rows else 1
        right = left + columns * (WIDTH + _COLUMN_GAP) - _COLUMN_GAP
        for index, node in enumerate(nodes):
            row, column = divmod(index, columns)
            x = left + column * (WIDTH + _COLUMN_GAP)
            y = round((heights[layer[0]] + row * _ROW if rows else heights[node]) - top)
            middle, lane = y + HEIGHT // 2, y - _ROW_GAP // 2
            way_in = [(left, lane), (x - _COLUMN_GAP, lane)] if column else []
            way_out = [(x + WIDTH + _COLUMN_GAP, lane), (right, lane)] if column < columns - 1 else []
            places[node] = _Place((x, y), [*way_in, (x, middle)], [(x + WIDTH, middle), *way_out])
        for gap in set(layer).difference(nodes):
            y = round(heights[gap] - top) + (-_ROW_GAP // 2 if rows else HEIGHT // 2)
            places[gap] = _Place((left, y), [(left, y)], [(right, y)])
        left = right + layer_gap + min(len(layer) * 4, WIDTH)
    return places


def _path(points: list[Point]) -> str:
    path = ["M{} {}".format(*points[0])]
    for (x0, y0), (x, y) in pairwise(points):
        middle = (x0 + x) // 2
        path.append(f"H{x}" if y == y0 else f"C{middle} {y0} {middle} {y} {x} {y}")
    return "".join(path)
