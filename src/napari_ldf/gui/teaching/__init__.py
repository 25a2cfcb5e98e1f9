"""Teaching a model by strokes."""
