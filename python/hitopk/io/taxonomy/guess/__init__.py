"""Proposes the options with which a table is read. It builds no tree of its own."""
