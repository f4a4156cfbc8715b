//! The shape of a taxonomy.

use crate::{Error, Result};

/// Lists of node numbers, stored end to end.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// Sorts `(list, item)` pairs into `len` lists, keeping their order.
    pub(crate) fn new(len: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0; len + 1];
        for (list, _) in pairs.clone() {
            starts[list as usize + 1] += 1;
        }
        for list in 0..len {
            starts[list + 1] += starts[list];
        }
        let mut next = starts.clone();
        let mut items = vec![0; starts[len] as usize];
        for (list, item) in pairs {
            items[next[list as usize] as usize] = item;
            next[list as usize] += 1;
        }
        Self { starts, items }
    }

    #[inline]
    pub(crate) fn get(&self, list: u32) -> &[u32] {
        let list = list as usize;
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }
}

/// Nodes `0..n` under the root, node 0.
///
/// Invariant: `order` holds every node once, after its parents. So one forward
/// sweep pushes values down and one backward sweep sums them up, with no stack
/// however deep the taxonomy is.
#[derive(Clone, Debug, PartialEq)]
pub struct Taxonomy {
    parents: Lists,
    children: Lists,
    order: Vec<u32>,
    depths: Vec<u32>,
}

impl Taxonomy {
    /// Builds a taxonomy of `nodes` nodes from distinct `(parent, child)` edges.
    pub fn new(nodes: usize, edges: &[(u32, u32)]) -> Result<Self> {
        if nodes < 2 || nodes.max(edges.len()) >= 1 << 30 {
            return Err(Error::TaxonomySize);
        }
        let mut ends = edges.iter().map(|&(parent, child)| parent.max(child) as usize);
        if let Some(node) = ends.find(|&node| node >= nodes) {
            return Err(Error::UnknownNode { node });
        }
        let children = Lists::new(nodes, edges.iter().copied());
        let parents = Lists::new(nodes, edges.iter().map(|&(parent, child)| (child, parent)));

        let mut waiting: Vec<_> = (0..nodes as u32).map(|v| parents.get(v).len()).collect();
        if let Some(node) = (1..nodes).find(|&node| waiting[node] == 0) {
            return Err(Error::Orphan { node });
        }
        let mut order = if waiting[0] == 0 { vec![0] } else { vec![] };
        let mut depths = vec![0; nodes];
        let mut done = 0;
        while let Some(&parent) = order.get(done) {
            done += 1;
            for &child in children.get(parent) {
                waiting[child as usize] -= 1;
                if waiting[child as usize] == 0 {
                    // Breadth first, so the last parent to arrive is the deepest.
                    depths[child as usize] = depths[parent as usize] + 1;
                    order.push(child);
                }
            }
        }
        match waiting.iter().position(|&count| count > 0) {
            None => Ok(Self { parents, children, order, depths }),
            Some(stuck) => Err(Error::Cycle { node: on_cycle(&parents, &waiting, stuck) }),
        }
    }

    /// The number of nodes, the root included.
    pub fn node_count(&self) -> usize {
        self.order.len()
    }

    /// The length of the longest path from the root.
    pub fn depth(&self) -> usize {
        self.depth_of(self.order[self.order.len() - 1])
    }

    /// The length of the longest path from the root to `node`.
    pub fn depth_of(&self, node: u32) -> usize {
        self.depths[node as usize] as usize
    }

    /// The parents of `node`: none at the root.
    pub fn parents(&self, node: u32) -> &[u32] {
        self.parents.get(node)
    }

    /// The children of `node`: none at a leaf.
    pub fn children(&self, node: u32) -> &[u32] {
        self.children.get(node)
    }

    /// Every node, each after its parents.
    pub fn top_down(&self) -> &[u32] {
        &self.order
    }

    /// Whether every node below the root has exactly one parent.
    pub fn is_tree(&self) -> bool {
        self.parents.items.len() + 1 == self.node_count()
    }

    /// Refuses a DAG on behalf of `user`.
    pub(crate) fn require_tree(&self, user: &'static str) -> Result<()> {
        let nodes = if self.is_tree() { 0 } else { self.node_count() };
        let shared = (0..nodes).find(|&node| self.parents(node as u32).len() > 1);
        shared.map_or(Ok(()), |node| Err(Error::NotATree { user, node }))
    }

    /// For each node, its position in `classes`, if it has one.
    pub(crate) fn columns_of(&self, classes: &[u32]) -> Result<Vec<Option<u32>>> {
        if classes.is_empty() {
            return Err(Error::NoClasses);
        }
        let mut columns = vec![None; self.node_count()];
        for (second, &node) in classes.iter().enumerate() {
            let node = node as usize;
            let slot = columns.get_mut(node).ok_or(Error::UnknownNode { node })?;
            if let Some(first) = slot.replace(second as u32) {
                return Err(Error::RepeatedClass { first: first as usize, second });
            }
        }
        Ok(columns)
    }
}

/// Climbs from a node that the sort never reached until a node repeats.
fn on_cycle(parents: &Lists, waiting: &[usize], mut node: usize) -> usize {
    let mut seen = vec![false; waiting.len()];
    while !std::mem::replace(&mut seen[node], true) {
        let stuck = parents.get(node as u32).iter().find(|&&v| waiting[v as usize] > 0);
        node = *stuck.expect("an unreached node has an unreached parent") as usize;
    }
    node
}
