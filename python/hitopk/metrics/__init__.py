"""How good a set of picks turned out to be."""

from hitopk.metrics._loss import match_rates, topk_hierarchical_loss

__all__ = ["match_rates", "topk_hierarchical_loss"]
