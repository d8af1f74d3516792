"""Speed, memory and quality measurements, on the public API alone."""
