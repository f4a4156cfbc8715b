//! The taxonomy of a model, with its names and its loss.

use crate::format::{
    Error, File, Result, Value, Values, all_distinct, check_labels, ensure, is_label, make_room,
};
use crate::{Decoder, Taxonomy, Weights};

/// The most memory that a node or an edge takes, in the taxonomy, its decoder and its checks.
const NODE_BYTES: usize = 1024;

/// How the user gave the loss.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    /// A cost for each depth.
    Costs(Vec<f64>),
    /// A weight for each node, the root first.
    Weights(Vec<f64>),
}

/// A taxonomy as the user built it. Node 0 is the root.
#[derive(Debug)]
#[non_exhaustive]
pub struct LabelledTaxonomy {
    /// What a path shows for each node.
    pub names: Values,
    /// Each node's label, or `None` where it is known by its path alone.
    pub labels: Values,
    /// Distinct `(parent, child)` pairs.
    pub edges: Vec<(u32, u32)>,
    /// The taxonomy's classes. The model's own may be other nodes.
    pub classes: Vec<u32>,
    /// What path strings are split at, where nodes are paths.
    pub sep: Option<String>,
    /// What it costs to miss each node.
    pub loss: Loss,
}

impl LabelledTaxonomy {
    pub(super) fn read(file: &File<'_>, sep: Option<String>) -> Result<Self> {
        let names = Values::read(file, "taxonomy.names")?;
        let labels = Values::read(file, "taxonomy.labels")?;
        let parents = file.indices("taxonomy.parents", names.len())?;
        make_room(names.len().max(parents.len()), NODE_BYTES)?;
        let children = file.sized("taxonomy.children", parents.len())?;
        let edges: Vec<_> = parents.into_iter().zip(children).collect();
        let classes = file.indices("taxonomy.classes", names.len())?;
        let loss = match file.dtype("loss.weights") {
            Some(_) => Loss::Weights(file.finite("loss.weights", names.len())?),
            None => Loss::Costs(file.vector("loss.costs")?),
        };

        ensure!(labels.len() == names.len(), "the taxonomy needs one label for each name");
        ensure!(all_distinct(edges.iter()), "the taxonomy repeats an edge");
        ensure!(names.iter().skip(1).all(is_label), "a node has no name");
        check_labels("taxonomy.labels", labels.iter().filter(|&label| label != Value::None))?;
        check_labels("taxonomy.classes", classes.iter().map(|&node| labels.get(node as usize)))?;
        ensure!(sep.as_deref() != Some(""), "the separator is empty");
        Ok(Self { names, labels, edges, classes, sep, loss })
    }

    /// The node that a path of names leads to from the root, for a [`Scope`](crate::Scope).
    /// It searches the edges, so keep what it finds.
    pub fn find(&self, path: &[Value<'_>]) -> Option<u32> {
        path.iter().try_fold(0, |node, name| {
            let children = self.edges.iter().filter(|&&(parent, _)| parent == node);
            children.map(|&(_, child)| child).find(|&child| self.names.get(child as usize) == *name)
        })
    }

    /// A decoder whose columns are the nodes `classes`.
    pub(super) fn decoder(&self, classes: &[u32]) -> Result<Decoder> {
        make_room(self.names.len().max(self.edges.len()), NODE_BYTES)?;
        let build = || {
            let taxonomy = Taxonomy::new(self.names.len(), &self.edges)?;
            let weights = match &self.loss {
                Loss::Costs(costs) => Weights::from_costs(&taxonomy, costs)?,
                Loss::Weights(weights) => Weights::from_nodes(&taxonomy, weights)?,
            };
            Decoder::new(taxonomy.into(), &weights, classes)
        };
        build().map_err(|error: crate::Error| Error::Invalid(error.to_string()))
    }
}
