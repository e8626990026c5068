"""Arrays in; contours, segments, named vectors and verdicts out. No files."""
