"""The exact minimum of the global solver's energy, by PyMaxflow."""

import maxflow
import numpy as np

from napari_ldf.levelset.perimeter import neighbour_weights


def build_graph(force, weight, spacing):
    """The graph and its nodes. Pixels whose force is NaN get no edges."""
    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(force.shape)
    known = ~np.isnan(force)
    axes = tuple(range(force.ndim))
    for step, cost in zip(*neighbour_weights(tuple(spacing)), strict=True):
        structure = np.zeros((3,) * force.ndim)
        structure[tuple(step + 1)] = 1
        costs = weight * cost * (known & np.roll(known, -step, axes))
        graph.add_grid_edges(nodes, costs, structure, symmetric=True)
    force = np.where(known, force, -1)
    graph.add_grid_tedges(nodes, np.maximum(-force, 0), np.maximum(force, 0))
    return graph, nodes


def exact_cut(force, weight, spacing):
    """The object, as booleans."""
    graph, nodes = build_graph(force, weight, spacing)
    graph.maxflow()
    return graph.get_grid_segments(nodes)
