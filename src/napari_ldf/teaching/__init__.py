"""Learning classes of pixels from strokes, and outlining them with the level set."""
