"""The decoder, its requests, the forms that scores come in, and its results."""
