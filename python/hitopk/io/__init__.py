"""Reads taxonomies as their publishers ship them."""

from hitopk.io.taxonomy._file import read_descriptions, read_taxonomy

__all__ = ["read_descriptions", "read_taxonomy"]
