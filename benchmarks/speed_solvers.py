"""Wall-clock times of the two solvers and the operators, beside their peers.

python -m benchmarks.speed_solvers [--quick]
"""

import argparse
from functools import partial

import numpy as np
from scipy import ndimage

from benchmarks.baselines.graph_cut import exact_cut
from benchmarks.tables import HEADER, markdown, publish, seconds
from napari_ldf import samples
from napari_ldf.levelset import paper
from napari_ldf.levelset.cut_grid import CutGrid
from napari_ldf.levelset.flow import evolve
from napari_ldf.levelset.global_solver import minimise
from napari_ldf.levelset.operators import local_levels
from napari_ldf.ndimage.gaussian import gaussian
from napari_ldf.ndimage.kernels import in_bands
from napari_ldf.result import drain
from napari_ldf.settings import Settings

WEIGHT = 0.5


def milliseconds(time):
    return f"{1e3 * time:,.1f} ms" if time < 0.1 else f"{1e3 * time:,.0f} ms"


def faster(work, ours, peer_name, peer, target=None):
    """A row of the table, from two times."""
    cells = milliseconds(ours), f"{milliseconds(peer)} ({peer_name})", f"{peer / ours:.3g} x faster"
    return work, *cells, target and f">= {target} x faster"


def size_of(array):
    return " x ".join(map(str, array.shape))


def tiled(truth, shape):
    return np.pad(truth > 0, [(0, n) for n in shape], "wrap")[tuple(map(slice, shape))]


def clipped_force(truth):
    """Like the default model's: noisy near the outlines, and firm elsewhere."""
    image = samples.light(truth, contrast=40, ramp=0, noise=20, blur=1)
    return np.clip((gaussian(image, (1,) * truth.ndim) - 128) / 15, -1, 1)


def published_force(truth):
    """Near zero away from the outlines, so that little of the image can be skipped."""
    image = samples.light(truth) / 255
    return paper.force(image, *paper.levels(image, Settings()), Settings())


def against_graph_cut(name, force, weight):
    spacing = (1,) * force.ndim
    exact = []
    peer = seconds(lambda: exact.append(exact_cut(force, weight, spacing)), 1)
    level, _ = drain(minimise(force, weight, spacing, 2000))
    ours = seconds(lambda: drain(minimise(force, weight, spacing, 2000)), 7)
    wrong = np.count_nonzero((level > 0) != exact[0]) / np.count_nonzero(exact[0])
    work = f"Global solver, {name}, {size_of(force)} (wrong pixels: {wrong:.2%} of the objects)"
    return faster(work, ours, "PyMaxflow, building its graph included", peer, 100)


def flow_step(force):
    """With its share of the snapshots and of the test for rest."""
    return one_step(lambda steps: drain(evolve(force, WEIGHT, (1,) * force.ndim, steps)), 25)


def one_step(run, steps):
    """The time for a step, without its setting up."""
    return (seconds(partial(run, 1 + steps), 3) - seconds(partial(run, 1), 3)) / steps


def against_chan_vese(force):
    from skimage.segmentation import chan_vese

    peer = one_step(lambda steps: chan_vese(force, tol=0, max_num_iter=steps), 8)
    return faster(f"Flow, one step, {size_of(force)}", flow_step(force), "chan_vese", peer, 20)


def against_simpleitk(force):
    import SimpleITK

    start = np.linalg.norm(np.indices(force.shape) - len(force) / 2, axis=0) - len(force) / 3
    images = [SimpleITK.GetImageFromArray(array.astype(np.float32)) for array in (start, force)]
    peer = one_step(lambda steps: SimpleITK.ScalarChanAndVeseDenseLevelSet(*images, 0, steps), 2)
    work = f"Flow, one step, {size_of(force)}"
    return faster(work, flow_step(force), "SimpleITK's dense Chan-Vese", peer, 20)


def against_memory(force):
    """A step reads 7 int16 fields and writes 6. Blocking in time lets it outrun a plain copy."""
    source = np.ones(2**25, np.float32)
    target = source.copy()

    def copy(start, stop):
        target[start:stop] = source[start:stop]

    bandwidth = 2 * source.nbytes / seconds(lambda: in_bands(copy, source.size, source.size), 7)
    grid = CutGrid(force[None], WEIGHT, np.ones(3))
    grid.start(np.zeros((1, *force.shape), np.int16), (0, 0, 0), 0.0, grid.scale)
    rate = 8 * 26 * force.size / seconds(lambda: grid.step_everywhere(8), 7)
    yield (
        f"Global solver, steps on every pixel, {size_of(force)}",
        f"{rate / 1e9:.0f} GB/s",
        f"{bandwidth / 1e9:.0f} GB/s (copying 128 MB)",
        f"{rate / bandwidth:.2g} x the bandwidth",
        None,
    )
    ours = seconds(lambda: drain(minimise(force, WEIGHT, (1, 1), 2000)), 7)
    least = 2 * force.nbytes / bandwidth
    yield (
        f"Global solver, whole, {size_of(force)}",
        milliseconds(ours),
        f"{milliseconds(least)} (reading the force and writing the level set)",
        f"{ours / least:.2g} x as long",
        None,
    )


def operator_rows(image):
    peer = seconds(lambda: ndimage.gaussian_filter(image, 3, truncate=3), 3)
    ours = seconds(lambda: gaussian(image, (3, 3)), 7)
    yield faster(f"Gaussian, sigma 3, {size_of(image)}", ours, "scipy", peer)
    for operator in "hueckel", "gmm":
        ours = seconds(partial(local_levels, image, operator, 11, (1, 1)), 3)
        work = f"Operator {operator}, window 11, {size_of(image)}"
        yield (
            work,
            milliseconds(ours),
            f"{milliseconds(peer)} (scipy's Gaussian)",
            f"{ours / peer:.2g} x as long",
            None,
        )


def rows(quick):
    side, depth = (512, 48) if quick else (2048, 128)
    grains = clipped_force(tiled(samples.grains().truth, (side, side)))
    vessels = clipped_force(tiled(samples.vessels().truth, (side, side)))
    volume = clipped_force(tiled(samples.nuclei_3d().truth, (depth,) * 3))
    hand = published_force(np.pad(samples.silhouette("hand", side // 2 - 40), 20))
    yield against_graph_cut("grains", grains, WEIGHT)
    yield against_graph_cut("vessels", vessels, WEIGHT)
    yield against_graph_cut("nuclei", volume, WEIGHT)
    yield against_graph_cut("the paper's force on a hand", hand, Settings().nu)
    yield from against_memory(grains)
    part = np.ascontiguousarray(grains[:1024, :1024])
    yield against_chan_vese(part)
    yield against_simpleitk(volume[:64, :64, :64])
    yield from operator_rows(part)


def main(quick: bool) -> None:
    publish("speed-solvers", markdown(HEADER, rows(quick)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="use small images")
    main(parser.parse_args().quick)
