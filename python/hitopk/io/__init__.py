"""Reads taxonomies as their publishers ship them."""

from hitopk.io._taxonomy_file import read_taxonomy

__all__ = ["read_taxonomy"]
