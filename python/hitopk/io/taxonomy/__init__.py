"""The readers of a taxonomy's file: its syntaxes, its layouts and the choice among them."""
