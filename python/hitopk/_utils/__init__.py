"""Checks, data frames, files and other helpers that know nothing of taxonomies."""
