"""Everything that happens in napari. `widget` wires the other modules together."""
