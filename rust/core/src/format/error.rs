//! What can go wrong with a model's file or its input.

/// The newest version of the file format that this crate reads.
pub const FORMAT_VERSION: u64 = 3;

/// The result of loading or running a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in a file, or in a row with its place. Rows count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the file is not a hitopk model: {0}")]
    Foreign(&'static str),
    #[error("the file is truncated: it ends after {0} bytes")]
    Truncated(usize),
    #[error("the file is corrupted: {0}")]
    Corrupted(String),
    #[error(
        "the file has format version {0}, and this hitopk reads up to version {FORMAT_VERSION}. \
         Upgrade hitopk"
    )]
    Newer(u64),
    #[error("the file is not a valid model: {0}")]
    Invalid(String),
    #[error("the model does not fit in memory")]
    OutOfMemory(#[from] std::collections::TryReserveError),

    #[error("X has {given} columns, and the model was fitted on {expected}")]
    Width { given: usize, expected: usize },
    #[error("{given} values do not make whole rows of {width}")]
    PartialRow { given: usize, width: usize },
    #[error(
        "the model has an encoder, so each row's values must end in the {size} floats of its \
         text's vector"
    )]
    NoVectors { size: usize },
    #[error("the vector of row {row} must be {size} finite floats")]
    BadVector { row: usize, size: usize },
    #[error("{place} is {value}, and the model reads {expected} there")]
    WrongType { place: String, value: String, expected: &'static str },
    #[error("{place} is longer than a text may be, which is 16 MiB of UTF-8")]
    LongText { place: String },
    #[error("{place} is missing, and the pipeline has no imputer for it")]
    Missing { place: String },
    #[error("{place} is {value}, and a number must be finite")]
    Infinite { place: String, value: f64 },
    #[error(
        "{place} is {value}, a category that training never saw. To allow it, fit with \
         OneHotEncoder(handle_unknown='ignore')"
    )]
    UnknownCategory { place: String, value: String },
    #[error("the scores of row {row} overflow: its numbers are too large for the model")]
    Overflow { row: usize },
    #[error("an explanation is of one row, and there are {given}")]
    NotOneRow { given: usize },
    #[error("{text} has more than 5,000 words or 100 kB, which is the most that can be explained")]
    TooManyWords { text: String },
    #[error("this model's rows are another model's scores, so it has no features to explain")]
    NothingToExplain,
    #[error("the class is outside the scope, or the scope has no probability")]
    OutOfScope,
    #[error(transparent)]
    Core(#[from] crate::Error),
}

/// Returns [`Error::Invalid`] with a formatted reason unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($reason:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::format::Error::Invalid(format!($($reason)+)));
        }
    };
}
pub(crate) use ensure;
