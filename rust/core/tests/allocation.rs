//! A warm call on one row leaves the heap alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hitopk_core::{Csr, Decoder, Indices, Method, Picks, Request, Scores, Taxonomy, Weights};
use ndarray::Array2;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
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

#[test]
fn a_warm_decoder_does_not_allocate() {
    let edges: Vec<_> = (1..1111).map(|child| ((child - 1) / 10, child)).collect();
    let taxonomy = Taxonomy::new(1111, &edges).unwrap();
    let weights = Weights::from_costs(&taxonomy, &[3.0, 2.0, 1.0]).unwrap();
    let decoder = Decoder::new(taxonomy.into(), &weights, &Vec::from_iter(111..1111)).unwrap();
    let row = Array2::from_shape_fn((1, 1000), |(_, column)| (column % 17) as f32);
    let (starts, columns) = (Indices::I32(&[0, 2]), Indices::I32(&[7, 800]));
    let sparse = Csr { width: 1000, starts, columns, values: &[0.25, 0.75] };

    let mut picks = Picks::new(1, 5);
    let mut run = || {
        for scores in
            [Scores::Proba(row.view()), Scores::Logits(row.view()), Scores::Sparse(sparse)]
        {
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
