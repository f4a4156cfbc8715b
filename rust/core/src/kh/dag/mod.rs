//! Decoding on a DAG, where choosing K classes is weighted maximum coverage.
//!
//! Real DAGs are nearly trees. In a [`spanning`] tree, the classes of any node are a
//! few disjoint subtrees, its *pieces*. A node's reward w(v)·p(v) waits at each piece
//! and goes to the first pick in any.
//!
//! Only a small part at the top of that tree, the [`overlap`], lies above pieces of a
//! node with several. Plain subtrees hang from it, and their [`rankings`] come from
//! exact K-H. Each [`greedy`] step adds what the [`coverage`] so far leaves of the
//! overlap's rewards to each subtree's best, for a block of rows at once, and
//! [`bound`] proves how near optimal the picks are.

mod bound;
mod coverage;
mod greedy;
mod overlap;
mod rankings;
mod spanning;
#[cfg(test)]
mod tests;

pub use greedy::Greedy;
pub use overlap::Dag;
