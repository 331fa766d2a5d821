"""The Python API: a shop in this process, with no servers."""
