//! Algorithm K-H of Oh, "Top-k Hierarchical Classification" (AAAI 2017).
//!
//! | the paper | `reference.py` | here |
//! |---|---|---|
//! | path(y_d), the classes under a node | `_nodes` | [`flatten`] |
//! | equation 2, the p_d recursion | `sum(proba[y] …)` | [`propagate::node_probability`] |
//! | line 3, r_D = c_D·p | `r = […]` | [`propagate::leaf_reward`] |
//! | line 6, δ_d = (c_d − c_{d+1})·p_d | `delta` | [`propagate::node_reward`] |
//! | line 7, the best class below | `best` | [`propagate::best_below`], [`knockout::meet`] |
//! | lines 8 to 11, that class gets δ_d | `r[best] += delta` | [`propagate::propagate_reward`] |
//! | Theorem 3, the K largest rewards | `_largest` | [`select`] |
//! | equation 4, the expected loss | | [`totals`] |
//!
//! The reference carries every class's reward up the tree, and then sorts. So does
//! the [`knockout`], in SIMD lanes. Where the picks are few for the classes,
//! [`propagate`] keeps only each node's p_d and best reward, and selection comes back
//! down the K winning paths. [`blocks`] feeds either pass eight rows at a time.
//! [`lazy`] is the same algorithm for a model that gives probabilities a node at
//! a time, and [`dag`] extends it to nodes with several parents. [`scoped`] conditions
//! a row on some of its classes, and [`deepest`] reads the same p_d for a sure node.

mod blocks;
mod dag;
mod decoder;
mod deepest;
mod flatten;
mod knockout;
#[cfg(feature = "serving")]
pub mod lazy;
mod propagate;
mod scoped;
mod select;
mod sparse;
#[cfg(test)]
mod tests;
mod tile;
mod totals;

pub use decoder::Decoder;
pub use deepest::Deepest;
pub use scoped::Scoped;
