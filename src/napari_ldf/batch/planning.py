"""Fitting a run to the results that its output folder holds already."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_ldf.api.summary import table_names
from napari_ldf.batch.inputs import Input, is_gone, name_outputs, names_for
from napari_ldf.batch.job import BatchJob, set_of
from napari_ldf.batch.journal import Entry, Journal, state_of
from napari_ldf.batch.single import choices_of
from napari_ldf.image import Array, is_lazy
from napari_ldf.prior.runtime import model_version

SETTINGS = "settings-used.json"


def settings_digest(job: BatchJob, mask: Array) -> str:
    """A hash of all the settings that bear on every input's result."""
    aside = {"channel", "slices", "model", "teaching"}
    values = [job.recipe.model_dump(mode="json", exclude=aside), job.unit]
    digest = hashlib.sha256(json.dumps(values).encode())
    if job.mask is not None:
        lazy = is_lazy(mask)
        digest.update(repr(Input(job.mask).version()).encode() if lazy else np.packbits(mask).data)
    return digest.hexdigest()[:16]


def agrees(entry: Entry, digest: str, job: BatchJob) -> bool:
    """Whether an entry's results are those that this run would give."""
    same = entry.digest == digest and entry.model == model_version()
    return same and entry.choices.items() <= choices_of(job).items()


def plan(
    job: BatchJob, inputs: dict[str, Input], digest: str, journal: Journal, notes: list[str]
) -> dict[str, Entry]:
    """Each input's entry. Refuses, unless asked to overwrite, to mix with other results."""
    way_out = "choose another --output, or add --overwrite"
    if (others := _others(job, digest, journal)) and not job.overwrite:
        model = any(entry.model != model_version() for entry in others)
        cause = "another version of the model" if model else "other settings"
        raise ValueError(f"{job.output} holds results made with {cause}; {way_out}")
    tables = table_names(job.recipe.analysis, job.recipe.settings.model is not None)
    for name in (*(f"{table}.csv" for table in tables), SETTINGS):
        if job.overwrite:
            journal.adopt(name)
        if not journal.owns(name):
            raise ValueError(f"{job.output / name} exists, and is not as a run left it; {way_out}")
    notes += _follow_moves(inputs, journal)
    if left := [entry for entry in _others(job, digest, journal) if entry.key not in inputs]:
        journal.record(*(replace(entry, digest="") for entry in left))
        notes.append(f"{len(left)} results made in another way stay, but not in the table")
    names = name_outputs(inputs, {key: entry.name for key, entry in journal.entries.items()})
    entries = {}
    for key, item in inputs.items():
        # Outputs of an earlier run are kept up to date too, so that none is left to mislead.
        earlier = journal.outputs(journal.entries[key]) if key in journal.entries else {}
        endings = [*job.endings(item.path), *(e for e, path in earlier.items() if path.exists())]
        endings = [e for e in dict.fromkeys(endings) if set_of(e) in job.recipe.analysis.sets]
        entries[key] = Entry(key, names[key], [], digest, endings, model=model_version())
    if job.overwrite:
        # Noted first, so that a resumed run knows which files are still the old ones.
        for entry in entries.values():
            states = {ending: state_of(path) for ending, path in journal.outputs(entry).items()}
            entry.stale = {ending: state for ending, state in states.items() if state}
        journal.record(*entries.values())
    return entries


def _others(job: BatchJob, digest: str, journal: Journal) -> list[Entry]:
    """The entries whose results are still there, and are not those that this run would give."""
    return [
        entry
        for entry in journal.entries.values()
        if entry.digest
        and not agrees(entry, digest, job)
        and any(map(state_of, journal.outputs(entry).values()))
    ]


def _follow_moves(inputs: dict[str, Input], journal: Journal) -> Iterator[str]:
    """Find the inputs that were segmented under another name, so that none is counted twice.

    One that has kept its file's name takes its results along. Yields notes for the user.
    """
    output = journal.output.resolve()
    gone: dict[str, list[Entry]] = {}
    for entry in journal.entries.values():
        with suppress(OSError):  # an image that cannot be looked at is not known to be gone
            if entry.digest and is_gone(entry.key, entry.version, output):
                # Release 0.1 kept no hash, but its results are never taken for today's either.
                gone.setdefault(entry.content or str(entry.version), []).append(entry)
    renamed = 0
    for key, item in inputs.items() if gone else ():
        with suppress(OSError):  # named when it is read
            last, version = journal.entries.get(key), item.version()
            if last and last.digest and last.version == version:
                continue
            matches = gone.get(item.content()) or gone.get(str(version), [])
            same = [entry for entry in matches if entry.name in names_for(item)]
            if same and last is None:
                matches.remove(same[0])
                journal.move(same[0], item, key)
            elif matches and all(entry.key != key for entry in matches):
                journal.record(replace(matches.pop(), digest=""))
                renamed += 1
    if renamed:
        yield f"{renamed} inputs were renamed; their old outputs stay, but not in the table"
    lost = [e.name for each in gone.values() for e in each if e.key not in inputs and e.columns]
    if lost:
        yield f"{len(lost)} earlier inputs are gone or have changed, such as {lost[0]}"
