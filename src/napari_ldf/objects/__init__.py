"""From a level set to objects: labels, splits, outlines and measurements."""
