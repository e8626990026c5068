"""The Python API, and the only place where ingest, store, features, modeling and report meet."""
