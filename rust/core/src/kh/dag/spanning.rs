//! Describes a DAG as a spanning tree plus the nodes that the tree misses classes of.

use crate::Taxonomy;

/// A spanning tree, and each shared node's classes as subtrees of it.
#[derive(Debug)]
pub struct SpanningTree {
    /// Each node keeps its deepest parent, so it keeps its depth.
    pub tree: Taxonomy,
    /// The number of classes in each node's subtree.
    pub counts: Vec<u32>,
    /// Each shared node, from the top down, with the roots of its pieces. Every
    /// piece holds a class, and none lies in another.
    pub shared: Vec<(u32, Vec<u32>)>,
}

impl SpanningTree {
    /// `columns` says which nodes are classes.
    pub fn new(dag: &Taxonomy, columns: &[Option<u32>]) -> Self {
        let nodes = dag.node_count();
        let parent = |v| dag.parents(v).iter().copied().max_by_key(|&p| dag.depth_of(p));
        let edges: Vec<_> = (0..nodes as u32).filter_map(|v| Some((parent(v)?, v))).collect();
        let tree = Taxonomy::new(nodes, &edges).expect("one parent each makes a tree of a DAG");

        // Number the classes so that a subtree's are `first..first + count`.
        let own = |v: u32| u32::from(columns[v as usize].is_some());
        let (mut first, mut count) = (vec![0; nodes], vec![0; nodes]);
        for &v in dag.top_down().iter().rev() {
            count[v as usize] =
                own(v) + tree.children(v).iter().map(|&c| count[c as usize]).sum::<u32>();
        }
        for &v in dag.top_down() {
            let mut next = first[v as usize] + own(v);
            for &child in tree.children(v) {
                first[child as usize] = next;
                next += count[child as usize];
            }
        }

        let mut pieces: Vec<Vec<u32>> = vec![vec![]; nodes];
        for &v in dag.top_down().iter().rev() {
            let below = dag.children(v).iter().flat_map(|&child| &pieces[child as usize]);
            let mut found: Vec<_> =
                below.copied().chain((count[v as usize] > 0).then_some(v)).collect();
            // A subtree sorts just before those inside it, which are then dropped.
            found.sort_unstable_by_key(|&u| (first[u as usize], tree.depth_of(u)));
            found.dedup_by(|next, kept| {
                first[*next as usize] < first[*kept as usize] + count[*kept as usize]
            });
            pieces[v as usize] = found;
        }
        let lists = dag.top_down().iter().map(|&v| (v, std::mem::take(&mut pieces[v as usize])));
        let shared = lists.filter(|(v, list)| list.iter().any(|u| u != v)).collect();
        Self { tree, counts: count, shared }
    }
}
