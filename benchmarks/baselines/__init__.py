"""Other methods, short and plain, to compare with."""
