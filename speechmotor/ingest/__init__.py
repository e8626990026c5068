"""Device files and sheets in; recordings, annotations and scores out."""
