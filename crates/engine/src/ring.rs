//! Which node each group should belong to: a pure function of the members' names, on which releases must agree.

use std::hash::{BuildHasherDefault, Hash, Hasher};

use hashring::HashRing;
use tickring_model::Group;
use xxhash_rust::xxh3::xxh3_64;

const POINTS_PER_NODE: u64 = 64;
/// No node takes more than this many hundredths of its fair share of a class, rounded up.
const CAP_PERCENT: usize = 103;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ring {
    names: Vec<String>,
    /// For each group, an index into `names`.
    owners: Vec<u16>,
}

impl Ring {
    pub fn new(mut names: Vec<String>) -> Self {
        names.sort_unstable();
        names.dedup();
        let mut ring = HashRing::with_hasher(BuildHasherDefault::<Position>::default());
        let points = names.iter().zip(0..).flat_map(|(name, node)| {
            (0..POINTS_PER_NODE).map(move |number| Point { position: position(name.as_bytes(), number), node })
        });
        ring.batch_add(points.collect());

        let cap = (Group::BUCKETS * CAP_PERCENT).div_ceil(100 * names.len().max(1));
        let mut owners = Vec::new();
        let mut loads = Vec::new();
        for group in Group::all() {
            if group.index() % Group::BUCKETS == 0 {
                loads = vec![0; names.len()];
            }
            // Hashing again, rather than walking on, spreads a full node's overflow over all the others.
            let mut choices = (0..).map_while(|number| ring.get(&position(&group.0.to_be_bytes(), number)));
            if let Some(point) = choices.find(|point| loads[usize::from(point.node)] < cap) {
                loads[usize::from(point.node)] += 1;
                owners.push(point.node);
            }
        }
        Self { names, owners }
    }

    /// `None` if the ring is empty.
    pub fn owner(&self, group: Group) -> Option<&str> {
        self.owners.get(group.index()).map(|node| self.names[usize::from(*node)].as_str())
    }

    /// In order.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}

/// The number goes into the hashed bytes, because xxh3 mixes a seed poorly with input as short as a node's name.
fn position(bytes: &[u8], number: u64) -> u64 {
    xxh3_64(&[&number.to_be_bytes(), bytes].concat())
}

struct Point {
    position: u64,
    node: u16,
}

impl Hash for Point {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.position);
    }
}

/// Passes a position through unchanged, since the standard hashers differ between platforms and releases.
#[derive(Default)]
struct Position(u64);

impl Hasher for Position {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only positions are hashed");
    }

    fn write_u64(&mut self, position: u64) {
        self.0 = position;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring(nodes: usize) -> Ring {
        Ring::new((0..nodes).map(|node| format!("n{node}")).collect())
    }

    #[test]
    fn the_table_is_pinned() {
        let fingerprint = |ring: Ring| {
            let bytes: Vec<u8> = ring.owners.iter().flat_map(|owner| owner.to_be_bytes()).collect();
            xxh3_64(&bytes)
        };
        assert_eq!(
            [2, 3, 100].map(|nodes| fingerprint(ring(nodes))),
            [17685950774550302724, 17637951010800104186, 10489761947687806324]
        );
    }

    #[test]
    fn every_class_is_spread_under_the_cap() {
        for nodes in [1, 2, 3, 4, 7, 16, 100, 300] {
            for class in ring(nodes).owners.chunks(Group::BUCKETS) {
                assert_eq!(class.len(), Group::BUCKETS);
                let busiest = (0..nodes as u16).map(|node| class.iter().filter(|owner| **owner == node).count()).max();
                assert!(busiest <= Some((Group::BUCKETS * 105).div_ceil(100 * nodes)), "{nodes} nodes: {busiest:?}");
            }
        }
    }

    #[test]
    fn a_join_moves_little_more_than_the_newcomers_share() {
        for nodes in [1, 2, 3, 9] {
            let (before, after) = (ring(nodes), ring(nodes + 1));
            let moved = Group::all().filter(|group| before.owner(*group) != after.owner(*group)).count();
            assert!(moved <= 2 * Group::COUNT / (nodes + 1), "{moved} groups moved when {nodes} nodes gained one");
        }
    }

    #[test]
    fn the_order_of_members_does_not_matter() {
        assert_eq!(Ring::new(vec!["n1".into(), "n0".into()]), ring(2));
        assert_eq!(ring(0).owner(Group(0)), None);
    }
}
