//! What can go wrong, and where.

/// The result of a fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A kind of bad input and its position. Positions count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("a taxonomy needs at least one node below its root, and fewer than 2^30")]
    TaxonomySize,
    #[error("node {node} is not in the taxonomy")]
    UnknownNode { node: usize },
    #[error("there is no column {column}")]
    UnknownColumn { column: usize },
    #[error("{user} needs a tree, and this taxonomy is a DAG: node {node} has several parents")]
    NotATree { user: &'static str, node: usize },
    #[error("the confidence is {value}, and it must be above 0 and at most 1")]
    BadConfidence { value: f64 },
    #[error("node {node} has no parent")]
    Orphan { node: usize },
    #[error("node {node} is its own ancestor")]
    Cycle { node: usize },
    #[error("a decoder needs at least one class")]
    NoClasses,
    #[error("columns {first} and {second} name the same class")]
    RepeatedClass { first: usize, second: usize },
    #[error(
        "the taxonomy has depth {depth}, so it needs {depth} costs, one per depth; got {given}"
    )]
    TooFewCosts { given: usize, depth: usize },
    #[error("costs[{index}] is {value}, and a cost must be finite and not negative")]
    BadCost { index: usize, value: f64 },
    #[error(
        "costs[{index}] is {value}, above the {before} before it. A cost is the whole loss for \
         leaving the true path at that depth, so costs cannot rise. For penalties per level, \
         pass their reversed cumulative sum"
    )]
    RisingCosts { index: usize, value: f64, before: f64 },
    #[error("expected {expected} weights, one per node; got {given}")]
    WeightCount { given: usize, expected: usize },
    #[error(
        "node {node} weighs {value}; a weight cannot be negative, and a path's total must be finite"
    )]
    BadWeight { node: usize, value: f64 },
    #[error("expected {expected} columns, one per class; got {given}")]
    ColumnCount { given: usize, expected: usize },
    #[error("the probability in row {row}, column {column} is {value}")]
    BadProbability { row: usize, column: usize, value: f64 },
    #[error("the logit in row {row}, column {column} is {value}")]
    BadLogit { row: usize, column: usize, value: f64 },
    #[error("every logit in row {row} is -inf, so the row has no softmax")]
    NoFiniteLogit { row: usize },
    #[error("the sum of row {row} overflows; scale it to probabilities")]
    Overflow { row: usize },
    #[error("row {row} of the sparse matrix has an index out of range")]
    BadSparseRow { row: usize },
    #[error("the calibration was fitted for other classes or other groups")]
    ForeignCalibration,
    #[error("the call was interrupted")]
    Interrupted,
}
