//! The rewards still to be had in one row, kept current as picks cover nodes.
//!
//! Evaluation is lazy: a pick changes only the groups above itself and above
//! the other pieces of what it covers, and only those are looked at again.

use super::Shared;
use crate::decode::float::Real;
use crate::decode::layout::Child;
use crate::decode::search::{Lead, NONE};
use crate::decode::sweep::{Plan, Swept};
use crate::decode::ties::{Champions, Rewards};

/// What stays fixed during a row.
#[derive(Clone, Copy)]
pub struct Game<'a, T> {
    pub shared: &'a Shared,
    pub plan: Plan<'a, T>,
    pub swept: Swept<'a, T>,
}

impl<T: Real> Game<'_, T> {
    #[inline(always)]
    fn leaf_reward(self, leaf: usize) -> f64 {
        let column = self.plan.layout.columns[leaf] as usize;
        (self.swept.row[column] * self.plan.weights.leaf[leaf]).into()
    }
}

#[derive(Clone, Copy)]
struct State {
    /// The rank of the best reward that a leaf collects up to and including the
    /// group, or `NONE` when every leaf below is taken.
    best: i64,
    /// One bit for each of the group's own leaves.
    taken: u64,
    /// The position of the best child, if it is known and has no equal.
    winner: Option<u8>,
    covered: bool,
}

/// The state of every group and shared node.
#[derive(Default)]
pub struct Board {
    groups: Vec<State>,
    /// What each shared node pays at a piece that is not yet covered.
    rewards: Vec<f64>,
    /// How many of each shared node's pieces are covered.
    hits: Vec<u32>,
    /// Shared nodes whose other pieces still count on their reward.
    stale: Vec<u32>,
}

impl Board {
    /// Starts a row with nothing picked.
    pub fn set_up<T: Real>(&mut self, game: Game<'_, T>) {
        let Game { shared, plan, swept } = game;
        self.groups.clear();
        self.groups.extend((0..=plan.layout.root()).map(|group| {
            let best = swept.best(group).into().rank();
            State { best, taken: 0, winner: None, covered: false }
        }));
        self.rewards.clear();
        self.rewards.extend(shared.weights.iter().zip(0..).map(|(weight, node)| {
            weight
                * shared.pieces.get(node).iter().map(|&piece| swept.mass(piece).into()).sum::<f64>()
        }));
        self.hits.clear();
        self.hits.resize(shared.weights.len(), 0);
        for &group in &shared.core {
            self.refresh(game, group);
        }
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.groups.clone_from(&other.groups);
        self.rewards.clone_from(&other.rewards);
        self.hits.clone_from(&other.hits);
    }

    pub fn shared_rewards(&self) -> &[f64] {
        &self.rewards
    }

    pub fn hits(&self) -> &[u32] {
        &self.hits
    }

    /// The most that one more pick can add.
    pub fn best_reward(&self) -> f64 {
        f64::from_rank(self.groups[self.groups.len() - 1].best.max(0))
    }

    /// Changes what a shared node pays.
    pub fn set_reward<T: Real>(&mut self, game: Game<'_, T>, node: u32, reward: f64) {
        self.rewards[node as usize] = reward;
        for &piece in game.shared.pieces.get(node) {
            let mut group = piece;
            while self.refresh(game, group) {
                group = game.plan.layout.group_parent[group as usize];
            }
        }
    }

    /// The leaf that adds the most. Without `champions`, a tie falls either way.
    pub fn best_leaf<T: Real>(
        &self,
        game: Game<'_, T>,
        mut champions: Option<&mut Champions>,
    ) -> usize {
        let layout = game.plan.layout;
        let mut group = layout.root();
        loop {
            let position = match self.groups[group as usize].winner {
                Some(position) => position.into(),
                None => match (self.lead(game, group), &mut champions) {
                    (lead, Some(champions)) if lead.first == lead.second => {
                        champions.clear();
                        return layout.leaf_of(champions.of(layout, &(self, game), group));
                    }
                    (lead, _) => lead.position,
                },
            };
            match layout.child(group, position) {
                Child::Leaf(leaf) => return leaf,
                Child::Group(subgroup) => group = subgroup,
            }
        }
    }

    /// Takes `leaf`, covers its ancestors and returns its reward. With `once`, a
    /// shared node pays only for its first piece, as in the true loss.
    pub fn pick<T: Real>(&mut self, game: Game<'_, T>, leaf: usize, once: bool) -> f64 {
        let layout = game.plan.layout;
        let mut reward = game.leaf_reward(leaf);
        let mut group = layout.column_parent[layout.columns[leaf] as usize];
        while !self.groups[group as usize].covered {
            reward += self.own_reward(game, group);
            self.groups[group as usize].covered = true;
            for &node in game.shared.owners.get(group) {
                self.hits[node as usize] += 1;
                if once && self.hits[node as usize] == 1 {
                    self.stale.push(node);
                    self.rewards[node as usize] = 0.0;
                }
            }
            group = layout.group_parent[group as usize];
        }
        self.remove(game, leaf);
        while let Some(node) = self.stale.pop() {
            self.set_reward(game, node, 0.0);
        }
        reward
    }

    /// Takes `leaf` and covers nothing.
    pub fn remove<T: Real>(&mut self, game: Game<'_, T>, leaf: usize) {
        let layout = game.plan.layout;
        let mut group = layout.column_parent[layout.columns[leaf] as usize];
        self.groups[group as usize].taken |=
            1 << (leaf - layout.groups[group as usize].leaves().start);
        loop {
            self.refresh(game, group);
            if group == layout.root() {
                break;
            }
            group = layout.group_parent[group as usize];
        }
    }

    /// What covering `group` pays, for its own nodes and those it is a piece of.
    #[inline(always)]
    fn own_reward<T: Real>(&self, game: Game<'_, T>, group: u32) -> f64 {
        let own = (game.swept.mass(group) * game.plan.weights.group[group as usize]).into();
        game.shared
            .owners
            .get(group)
            .iter()
            .fold(own, |sum, &node| sum + self.rewards[node as usize])
    }

    #[inline(always)]
    fn lead<T: Real>(&self, game: Game<'_, T>, group: u32) -> Lead {
        let (layout, rewards) = (game.plan.layout, (self, game));
        let children = layout.groups[group as usize];
        let mut lead = Lead::EMPTY;
        for (position, leaf) in children.leaves().enumerate() {
            lead.offer(position, rewards.of_leaf(group, position, leaf));
        }
        for (offset, &subgroup) in layout.subgroups[children.subgroups()].iter().enumerate() {
            lead.offer(children.leaves().len() + offset, rewards.of_group(subgroup));
        }
        lead
    }

    /// Works `group` out again from its children. Returns whether it changed.
    #[inline(always)]
    fn refresh<T: Real>(&mut self, game: Game<'_, T>, group: u32) -> bool {
        let lead = self.lead(game, group);
        let mut best = lead.first;
        if best != NONE && !self.groups[group as usize].covered {
            best = (f64::from_rank(best) + self.own_reward(game, group)).rank();
        }
        let state = &mut self.groups[group as usize];
        state.winner = (lead.first != lead.second).then_some(lead.position as u8);
        std::mem::replace(&mut state.best, best) != best
    }
}

impl<T: Real> Rewards for (&Board, Game<'_, T>) {
    #[inline(always)]
    fn of_leaf(&self, group: u32, position: usize, leaf: usize) -> i64 {
        let taken = self.0.groups[group as usize].taken >> position & 1 == 1;
        std::hint::select_unpredictable(taken, NONE, self.1.leaf_reward(leaf).rank())
    }

    #[inline(always)]
    fn of_group(&self, group: u32) -> i64 {
        self.0.groups[group as usize].best
    }

    fn probability(&self, column: u32) -> i64 {
        self.1.swept.row[column as usize].rank()
    }

    /// Even a group with no mass may be a piece of a node that has some.
    fn is_blank(&self, _: u32) -> bool {
        false
    }
}
