//! The container: a safetensors file with a version and a checksum.

use std::ops::Range;
use std::sync::Arc;

use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;

use super::error::{Error, FORMAT_VERSION, Result, ensure};

/// The bytes that give the header's length.
const PREFIX: usize = 8;
/// Room for the small allocations that come between two large ones.
const SPARE_BYTES: usize = 2 << 20;

/// The limits of [`SmallVectors`], within which no sum of them overflows.
const MOST_SIZE: usize = 8192;
const MOST_SCALE: f32 = 1e6;

/// A file's contents, in memory that something else may own.
pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// Fails unless `count` items of `size` bytes can be allocated. Loading asks before each large
/// allocation, since one that fails would abort the process.
pub fn make_room(count: usize, size: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(count.saturating_mul(size).saturating_add(SPARE_BYTES))?;
    std::hint::black_box(&mut room);
    Ok(())
}

/// A type that a tensor holds, in little-endian order.
pub trait Element: Copy {
    const DTYPE: Dtype;

    /// Reads the bytes of exactly one element.
    fn from_bytes(bytes: &[u8]) -> Self;

    /// Reads as many whole elements as `bytes` holds, at any alignment.
    fn read(bytes: &[u8]) -> impl ExactSizeIterator<Item = Self> {
        bytes.chunks_exact(size_of::<Self>()).map(Self::from_bytes)
    }
}

macro_rules! elements {
    ($($type:ty: $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
            #[inline(always)]
            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("the bytes of one element"))
            }
        }
    )*};
}
elements!(i8: I8, u8: U8, u16: U16, u32: U32, u64: U64, Half: F16, f32: F32, f64: F64);

/// The bits of a 16-bit float.
#[derive(Clone, Copy)]
pub struct Half(pub u16);

impl Half {
    #[inline(always)]
    fn from_le_bytes(bytes: [u8; 2]) -> Self {
        Self(u16::from_le_bytes(bytes))
    }
}

impl From<Half> for f32 {
    /// Moves the bits to their places in an `f32`, and then mends the exponent's bias.
    /// Infinity and NaN come out as 2¹⁶ or more.
    #[inline(always)]
    fn from(Half(bits): Half) -> f32 {
        let moved = f32::from_bits((i32::from(bits as i16) << 13) as u32 & 0x8fff_ffff);
        moved * f32::from_bits((127 + 112) << 23)
    }
}

impl From<Half> for f64 {
    #[inline(always)]
    fn from(half: Half) -> f64 {
        f32::from(half).into()
    }
}

/// A file whose version is known and whose checksum is right.
pub struct File<'a> {
    owner: &'a Bytes,
    bytes: &'a [u8],
    version: u64,
    data_start: usize,
    header: Metadata,
}

impl<'a> File<'a> {
    pub fn open(owner: &'a Bytes) -> Result<Self> {
        let bytes = (**owner).as_ref();
        let length = bytes.first_chunk().map_or(0, |&prefix| u64::from_le_bytes(prefix) as usize);
        // Parsing copies the header several times.
        make_room(if length < bytes.len() { length } else { 0 }, 8)?;
        let (length, header) = SafeTensors::read_metadata(bytes).map_err(|e| explain(bytes, e))?;
        let mut file = Self { owner, bytes, version: 0, data_start: PREFIX + length, header };
        if file.entry("format") != Some("hitopk") {
            return Err(Error::Foreign("it is a safetensors file whose format is not 'hitopk'"));
        }
        match file.entry("format_version").and_then(|version| version.parse().ok()) {
            Some(version @ 1..=FORMAT_VERSION) => file.version = version,
            Some(0) | None => return Err(Error::Corrupted("it has no format version".into())),
            Some(newer) => return Err(Error::Newer(newer)),
        }
        let (covered, stored) = bytes.split_last_chunk().expect("a header is longer than this");
        if crc32fast::hash(covered) != u32::from_le_bytes(*stored) {
            return Err(Error::Corrupted("its checksum does not match its contents".into()));
        }
        Ok(file)
    }

    /// Whether terms and categories are stored as hashes, as they are from format 3 on.
    pub fn has_hashes(&self) -> bool {
        self.version >= 3
    }

    fn entry(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    /// Parses the JSON under `key` in the header's metadata.
    pub fn json<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        serde_json::from_str(self.entry(key).unwrap_or_default())
            .map_err(|error| Error::Invalid(format!("the metadata '{key}' is wrong: {error}")))
    }

    /// The type of the tensor `name`, if there is one.
    pub fn dtype(&self, name: &str) -> Option<Dtype> {
        self.header.info(name).map(|info| info.dtype)
    }

    /// Where the tensor `name` lies in the file.
    pub fn locate<T: Element>(&self, name: &str) -> Result<Range<usize>> {
        let missing = || Error::Invalid(format!("it has no tensor '{name}'"));
        let info = self.header.info(name).ok_or_else(missing)?;
        let (start, end) = info.data_offsets;
        ensure!(info.dtype == T::DTYPE, "'{name}' holds {}, not {}", info.dtype, T::DTYPE);
        ensure!(info.shape.len() == 1, "'{name}' must have one axis");
        ensure!(info.shape[0] < u32::MAX as usize, "'{name}' is too long");
        ensure!(end <= self.bytes.len() - self.data_start, "'{name}' ends outside the file");
        Ok(self.data_start + start..self.data_start + end)
    }

    pub fn vector<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        self.widened::<T, T>(name)
    }

    /// A tensor of `T`, as the wider type `U`.
    pub fn widened<T: Element + Into<U>, U>(&self, name: &str) -> Result<Vec<U>> {
        let values = T::read(&self.bytes[self.locate::<T>(name)?]);
        make_room(values.len(), size_of::<U>())?;
        Ok(values.map(T::into).collect())
    }

    /// A tensor of exactly `len` elements.
    pub fn sized<T: Element>(&self, name: &str, len: usize) -> Result<Vec<T>> {
        let values = self.vector(name)?;
        ensure!(values.len() == len, "'{name}' has {} elements, not {len}", values.len());
        Ok(values)
    }

    /// A tensor of `len` finite numbers.
    pub fn finite(&self, name: &str, len: usize) -> Result<Vec<f64>> {
        let values: Vec<f64> = self.sized(name, len)?;
        ensure!(values.iter().all(|value| value.is_finite()), "'{name}' is not all finite");
        Ok(values)
    }

    /// A tensor of indices below `bound`, in 16 bits or in 32.
    pub fn indices(&self, name: &str, bound: usize) -> Result<Vec<u32>> {
        let indices: Vec<u32> = match self.dtype(name) {
            Some(Dtype::U16) => self.widened::<u16, u32>(name)?,
            _ => self.vector(name)?,
        };
        ensure!(indices.iter().all(|&i| (i as usize) < bound), "'{name}' must be below {bound}");
        Ok(indices)
    }

    /// A tensor that cuts `0..total` into consecutive ranges.
    pub fn starts(&self, name: &str, total: usize) -> Result<Starts> {
        let starts: Vec<u32> = self.vector(name)?;
        let ends = (starts.first(), starts.last());
        let valid = ends == (Some(&0), Some(&(total as u32))) && starts.is_sorted();
        ensure!(valid, "'{name}' must rise from 0 to {total}");
        Ok(Starts(starts))
    }

    /// A tensor of vectors of I8, and `NAME.scales`, a factor for each.
    pub fn vectors(&self, name: &str) -> Result<SmallVectors> {
        let scales: Vec<f32> = self.vector(&format!("{name}.scales"))?;
        let valid = scales.iter().all(|scale| (0.0..=MOST_SCALE).contains(scale));
        ensure!(valid, "'{name}.scales' is out of range");
        let range = self.locate::<i8>(name)?;
        let size = range.len() / scales.len().max(1);
        let whole = (1..=MOST_SIZE).contains(&size) && size * scales.len() == range.len();
        ensure!(whole, "'{name}' needs a vector for each scale, of at most {MOST_SIZE} numbers");
        Ok(SmallVectors { file: self.owner.clone(), range, size, scales })
    }

    pub fn bytes(&self) -> &'a Bytes {
        self.owner
    }
}

/// Vectors of one byte a number, each with its scale. They stay in the file.
pub struct SmallVectors {
    file: Bytes,
    range: Range<usize>,
    pub size: usize,
    pub scales: Vec<f32>,
}

impl SmallVectors {
    /// The two's complement bytes of all the vectors, one after another.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &(*self.file).as_ref()[self.range.clone()]
    }
}

/// Consecutive ranges: the `i`th is `starts[i]..starts[i + 1]`.
#[derive(Debug)]
pub struct Starts(Vec<u32>);

impl Starts {
    pub fn len(&self) -> usize {
        self.0.len() - 1
    }

    #[inline]
    pub fn get(&self, index: usize) -> Range<usize> {
        self.0[index] as usize..self.0[index + 1] as usize
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// Tells a file that was cut short from one that never was a model.
fn explain(bytes: &[u8], error: SafeTensorError) -> Error {
    if bytes.len() <= PREFIX {
        return Error::Foreign("it is empty or truncated");
    }
    if bytes[PREFIX] != b'{' {
        return Error::Foreign(match bytes {
            [0x80, 2..=5, ..] => "it looks like a pickle, which hitopk never loads",
            _ => "it is not a safetensors file",
        });
    }
    match error {
        SafeTensorError::InvalidHeaderLength => Error::Truncated(bytes.len()),
        SafeTensorError::MetadataIncompleteBuffer => Error::Corrupted(format!(
            "it is truncated or has bytes added, as its header disagrees with its size of {} bytes",
            bytes.len()
        )),
        other => Error::Corrupted(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::Half;

    #[test]
    fn every_half_is_its_sign_exponent_and_fraction() {
        for bits in 0..=u16::MAX {
            let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
            let size =
                (fraction + f64::from(exponent.min(1) << 10)) * 2_f64.powi(exponent.max(1) - 25);
            assert_eq!(f64::from(Half(bits)), if bits >> 15 == 1 { -size } else { size });
        }
    }
}
