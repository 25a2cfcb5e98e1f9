"""Teaching a model with strokes, or with example objects."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from napari_ldf.api.whole import segment
from napari_ldf.image import as_array, check_image, check_mask, is_colour
from napari_ldf.model import BACKGROUND, Model
from napari_ldf.result import Frame, drain
from napari_ldf.settings import Settings
from napari_ldf.teaching import channels
from napari_ldf.teaching.examples import Lesson
from napari_ldf.teaching.learning import learn
from napari_ldf.teaching.strokes import (
    as_labels,
    lines_across,
    read_labels,
    read_strokes,
    strokes_from,
)
from napari_ldf.teaching.views import Stack, remember

# The button finds the examples if it covers this much more of them than of their rings.
_AGREEMENT = 0.3

Names = Mapping[int, str] | Sequence[str] | None


def teach(
    images: Any,
    strokes: Any = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    names: Names = None,
    objects: Any = None,
) -> Model:
    """Learn classes of pixels from a few strokes, for ``segment(image, model=model)``.

    Parameters
    ----------
    images : a 2D or 3D image, or a list of them. Any channels lie along a further, last axis.
    strokes : for each image, 0 where unmarked, 1 on the background, and 2 or more on the classes.
    spacing : the pixel size along each axis.
    mask : true where the strokes count; one for all images, or a list.
    names : the classes' names, by their number or in a list that starts with class 1.
    objects : for each image, a label image with a few whole objects, as further examples.

    Examples
    --------
    >>> from napari_ldf import segment
    >>> image = np.random.default_rng(0).normal(100, 2, (96, 96))
    >>> image[20:60, 20:60] += np.random.default_rng(1).normal(0, 20, (40, 40))
    >>> strokes = np.zeros((96, 96), int)
    >>> strokes[75:78, 10:80], strokes[38:41, 25:55] = 1, 2
    >>> segment(image, model=teach(image, strokes)).count
    1
    """
    cache: dict[str, Any] = {}
    steps = teach_steps(images, strokes, spacing, mask, names=names, objects=objects, cache=cache)
    remember(model := drain(steps), cache)
    return model


def teach_steps(
    images: Any,
    strokes: Any = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    names: Names = None,
    objects: Any = None,
    cache: dict[str, Any] | None = None,
) -> Generator[Frame, None, Model]:
    """`teach`, frame by frame. The generator returns the model.

    Give the same `cache`, an empty dict at first, to this and to `segment_steps`, and an image's
    features are computed only once.
    """
    lessons = lessons_of(images, strokes, spacing, mask, objects)
    if isinstance(names, str):
        raise ValueError("names must be a list from class 1, or a dict by the classes' numbers")
    named = names if isinstance(names, Mapping) else dict(enumerate(names or (), BACKGROUND))
    return learn(lessons, named, cache)


def lessons_of(
    images: Any, strokes: Any, spacing: Sequence[float] | None, mask: Any, objects: Any = None
) -> list[Lesson]:
    """The arguments of `teach`, checked."""
    spacing = Settings.checked(spacing=spacing).spacing
    images = list(images) if _is_list(images) else [images]
    if not images:
        raise ValueError("there is no image to teach on")
    masks = mask if _is_list(mask) else [mask] * len(images)
    given = {"strokes": strokes, "objects": objects, "masks": masks}
    each = [_for_each(value, what, len(images)) for what, value in given.items()]
    lessons = [_lesson(spacing, *own) for own in zip(images, *each, strict=True)]
    if len({len(lesson.stack.shape) for lesson in lessons}) > 1:
        raise ValueError("the images must be all 2D or all 3D")
    count = channels.shared([lesson.image for lesson in lessons])
    return [lesson._replace(image=lesson.image[..., :count]) for lesson in lessons]


def tune(
    image: Any,
    examples: Any,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    *,
    complete: bool = False,
    **settings: Any,
) -> Settings:
    """Settings with a model that was taught on some example objects.

    They also say whether the examples are bright or dark, and split objects if some examples touch.

    Parameters
    ----------
    image, spacing, mask : as for `segment`.
    examples : a label image with a few whole objects.
    complete : whether `examples` holds every object, so that all the rest is background.
    **settings : the other settings.

    Examples
    --------
    >>> from napari_ldf import samples, segment
    >>> grains = samples.grains()
    >>> settings = tune(grains.image, grains.truth * (grains.truth <= 5))
    >>> segment(grains.image, **settings).count > 50
    True
    """
    start = Settings.checked(spacing=spacing, **settings)
    image, shape = check_image(image, start.spacing)
    mask = check_mask(mask, shape)
    labels = read_labels(as_labels(examples, "examples"), "examples")
    if labels.shape != shape:
        raise ValueError(f"the examples have shape {labels.shape}, but the image has shape {shape}")
    labels = np.maximum(labels, 0) * (True if mask is None else np.asarray(mask))
    if not labels.any():
        where = "" if mask is None else " inside the mask"
        raise ValueError(f"the examples hold no object{where}: click or paint a few first")
    if complete:
        model = teach(image, BACKGROUND + (labels > 0), start.spacing, mask)
    else:
        model = teach(image, None, start.spacing, mask, objects=labels)
    polarity = "dark" if model.dark else "bright"
    return start.replace(model=model, polarity=polarity, split=start.split or _touch(labels))


def example_strokes(
    image: Any,
    objects: np.ndarray,
    strokes: np.ndarray | None = None,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
) -> np.ndarray:
    """The strokes that stand for some example objects, together with any that are painted.

    The ring around an example may hold its neighbours, and says nothing of the background further
    off. So unless strokes are painted, a first guess at all objects mends the ring, and labels a
    few lines across the image. The guess is the button's, if that finds the examples.
    """
    made = strokes_from(objects, strokes, spacing)
    inside, ring = made > BACKGROUND, made == BACKGROUND
    if (strokes is not None and strokes.any()) or not (inside.any() and ring.any()):
        return made
    image = np.asarray(channels.with_channels(as_array(image), objects.ndim))
    image = image[..., : channels.shared([image])]
    grey = channels.grey_of(image, channels.balance_of([image[None] if image.ndim == 3 else image]))
    polarity = "dark" if np.nanmean(grey[inside]) < np.nanmean(grey[ring]) else "bright"
    spacing = spacing or (1.0,) * objects.ndim
    seen = image if image.shape[-1] == 3 else grey
    guess = np.asarray(segment(seen, polarity, spacing=spacing, mask=mask).labels) > 0
    lines = lines_across(inside, spacing)
    if guess[inside].mean() - guess[ring].mean() > _AGREEMENT:
        inside |= lines & guess
    else:
        # Wherever objects look like the examples, these outweigh lines that call all background.
        model = teach(image, np.where(inside, made, lines), spacing, mask)
        seen = image if model.channels > 1 else grey
        guess = np.asarray(segment(seen, spacing=spacing, model=model, sensitivity=0.65).labels) > 0
    outside = (lines | ring) & ~guess
    return np.where(inside, BACKGROUND + 1, outside if outside.any() else ring).astype(np.uint8)


def _touch(labels: np.ndarray) -> bool:
    views = (np.moveaxis(labels, axis, 0) for axis in range(labels.ndim))
    return any(((v[1:] != v[:-1]) & (v[1:] > 0) & (v[:-1] > 0)).any() for v in views)


def _is_list(value: Any) -> bool:
    """Whether this is a list of images, and not one image as nested lists."""
    return isinstance(value, list | tuple) and not any(isinstance(v, list | tuple) for v in value)


def _for_each(value: Any, what: str, count: int) -> list[Any]:
    values = [None] * count if value is None else list(value) if _is_list(value) else [value]
    if len(values) != count:
        raise ValueError(f"the number of images is {count}, but that of {what} is {len(values)}")
    return values


def _lesson(spacing: Any, image: Any, strokes: Any, objects: Any, mask: Any) -> Lesson:
    if strokes is None and objects is None:
        raise ValueError("an image has no strokes; if none of it is marked, give it zeros")
    given = {"strokes": strokes, "objects": objects}
    labels = {what: as_labels(each, what) for what, each in given.items() if each is not None}
    shape = next(iter(labels.values())).shape
    if np.ndim(image) < 2:
        check_image(image)
    image = as_array(image)
    for what, each in labels.items():
        if each.shape != shape or shape not in (image.shape, image.shape[:-1]):
            hint = "; channels must be its last axis" * (each.shape == image.shape[1:])
            raise ValueError(
                f"the {what} have shape {each.shape}, but the image has shape {image.shape}{hint}"
            )
    if len(shape) == image.ndim == 3 and is_colour(shape, spacing):
        raise ValueError(f"the strokes have shape {shape}, but must have no colour axis")
    image = channels.with_channels(image, len(shape))
    channels.check_spatial(image[..., 0], spacing)
    strokes, outlines = labels.get("strokes"), False
    if objects is not None:
        painted = None if strokes is None else read_strokes(strokes)
        objects = read_labels(labels["objects"], "objects")
        outlines = painted is None or not painted.any()
        strokes = example_strokes(image, objects, painted, spacing, check_mask(mask, shape))
    ndim = 3 if len(shape) == 3 and min(shape) > 1 else 2
    return Lesson(image, strokes, check_mask(mask, shape), Stack(shape, spacing, ndim), outlines)
