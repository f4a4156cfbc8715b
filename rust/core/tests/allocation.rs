//! A warm call leaves the heap alone, and a large one leaves little behind.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hitopk_core::{Csr, Decoder, Indices, Method, Picks, Request, Scores, Taxonomy, Weights};
use ndarray::Array2;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });
thread_local!(static BYTES: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        BYTES.set(BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(run: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    run();
    ALLOCATIONS.get() - before
}

/// A tree of ten children to a node.
fn decoder(depth: u32) -> Decoder {
    let (nodes, inner) = (10_u32.pow(depth + 1) / 9, 10_u32.pow(depth) / 9);
    let edges: Vec<_> = (1..nodes).map(|child| ((child - 1) / 10, child)).collect();
    let taxonomy = Taxonomy::new(nodes as usize, &edges).unwrap();
    let costs = Vec::from_iter((1..=depth).rev().map(f64::from));
    let weights = Weights::from_costs(&taxonomy, &costs).unwrap();
    Decoder::new(taxonomy.into(), &weights, &Vec::from_iter(inner..nodes)).unwrap()
}

#[test]
fn a_thread_keeps_at_most_eight_megabytes() {
    let decoder = decoder(5);
    let rows = Array2::from_shape_fn((8, 100_000), |(row, column)| (row + column) as f64);
    for k in [5, 1000] {
        let (mut picks, before) = (Picks::new(8, k), BYTES.get());
        decoder.topk(Scores::Logits(rows.view()), Request::new(k), picks.as_mut()).unwrap();
        assert!(BYTES.get() - before <= 8 << 20, "{} bytes kept", BYTES.get() - before);
    }
}

#[test]
fn rows_of_ties_leave_no_more_behind() {
    let edges: Vec<_> = (1..=30_000).map(|child| (0, child)).collect();
    let taxonomy = Taxonomy::new(30_001, &edges).unwrap();
    let weights = Weights::from_costs(&taxonomy, &[1.0]).unwrap();
    let decoder = Decoder::new(taxonomy.into(), &weights, &Vec::from_iter(1..=30_000)).unwrap();
    let rows = Array2::from_shape_fn((8, 30_000), |(row, column)| f64::from(row == column));
    let (mut picks, before) = (Picks::new(8, 100), BYTES.get());
    decoder.topk(Scores::Proba(rows.view()), Request::new(100), picks.as_mut()).unwrap();
    assert!(BYTES.get() - before <= 8 << 20, "{} bytes kept", BYTES.get() - before);
}

#[test]
fn a_warm_decoder_does_not_allocate() {
    let decoder = decoder(3);
    let block = Array2::from_shape_fn((8, 1000), |(row, column)| (row * column % 17) as f32);
    let row = Array2::from_shape_fn((1, 1000), |(_, column)| (column % 17) as f32);
    let (starts, columns) = (Indices::I32(&[0, 2]), Indices::I32(&[7, 800]));
    let sparse = Csr { width: 1000, starts, columns, values: &[0.25, 0.75] };

    let mut picks = Picks::new(8, 5);
    let mut run = || {
        for scores in [
            Scores::Proba(row.view()),
            Scores::Logits(row.view()),
            Scores::Logits(block.view()),
            Scores::Sparse(sparse),
        ] {
            for method in [Method::Kh, Method::HOnly, Method::KOnly] {
                let mut request = Request::new(5);
                request.method = method;
                decoder.topk(scores, request, picks.as_mut()).unwrap();
            }
        }
    };
    assert!(allocations(&mut run) > 0, "the first call makes its scratch space");
    assert_eq!(allocations(&mut run), 0);
}
