//! The decision table: whether to fire, hand over or pause.

use tickring_model::{Reach, Sight};

pub const LEASES_LAPSED: &str = "neither lease could be renewed";

#[derive(Clone, Copy, Debug, Default)]
pub struct Situation<'a> {
    pub datacenter_off: bool,
    pub leases_lapsed: bool,
    pub spool_full: bool,
    pub sight: Sight,
    /// What the peers that answer see.
    pub peers: &'a [Sight],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The text names a fault that firing can do without, or is empty.
    Fire(&'static str),
    /// Give the groups to peers, and fire until they have them.
    HandOver(&'static str),
    /// Give the groups to peers, and fire nothing meanwhile.
    Stop(&'static str),
    /// Give the groups up, even if nobody takes them.
    SwitchOff,
    /// Keep the groups, and fire nothing.
    Pause(&'static str),
}

impl Decision {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Fire(reason) | Self::HandOver(reason) | Self::Stop(reason) | Self::Pause(reason) => reason,
            Self::SwitchOff => "its datacenter is off",
        }
    }
}

/// The first row that matches wins.
pub fn decide(situation: &Situation) -> Decision {
    let Situation { sight, peers, .. } = situation;
    let bad = |monitor: fn(&Sight) -> Reach| monitor(sight) == Reach::Bad;
    let only_here =
        |monitor: fn(&Sight) -> Reach| bad(monitor) && peers.iter().any(|peer| monitor(peer) == Reach::Good);
    let rows = [
        (situation.datacenter_off, Decision::SwitchOff),
        (situation.leases_lapsed, Decision::Pause(LEASES_LAPSED)),
        (bad(|sight| sight.network), Decision::Pause("the network is down")),
        (
            only_here(|sight| sight.clock),
            Decision::Stop("its clock is over 2 s from the database's, and a peer's is right"),
        ),
        (situation.spool_full, Decision::Pause("the database is unreachable, and the spool is full")),
        (only_here(|sight| sight.etcd), Decision::HandOver("etcd is unreachable from here, and a peer reaches it")),
        (
            only_here(|sight| sight.database),
            Decision::HandOver("the database is unreachable from here, and a peer reaches it"),
        ),
        (only_here(|sight| sight.probes), Decision::HandOver("a required probe fails here, and passes for a peer")),
        (bad(|sight| sight.probes), Decision::Pause("a required probe fails for every node")),
        (bad(|sight| sight.etcd), Decision::Fire("etcd is unreachable: firing on the last ring")),
        (
            bad(|sight| sight.database),
            Decision::Fire("the database is unreachable: firing from memory, and spooling results"),
        ),
        (bad(|sight| sight.redis), Decision::Fire("Redis is unreachable: firing without claims")),
        (bad(|sight| sight.clock), Decision::Fire("every clock is over 2 s from the database's")),
    ];
    rows.into_iter().find(|(matches, _)| *matches).map_or(Decision::Fire(""), |(_, decision)| decision)
}

#[cfg(test)]
mod tests {
    use std::mem::discriminant;

    use super::*;
    use Decision::*;
    use Reach::*;

    const WELL: Sight = Sight { network: Good, database: Good, etcd: Good, redis: Good, clock: Good, probes: Good };

    fn check(situation: Situation, expected: Decision) {
        let decision = decide(&situation);
        assert_eq!(discriminant(&decision), discriminant(&expected), "{decision:?}");
        assert!(decision.reason().contains(expected.reason()), "{decision:?}");
    }

    #[test]
    fn a_fault_here_alone_hands_over_and_a_fault_everywhere_does_not() {
        for (sight, here_alone, everywhere) in [
            (Sight { etcd: Bad, ..WELL }, HandOver("etcd"), Fire("last ring")),
            (Sight { database: Bad, ..WELL }, HandOver("database"), Fire("spooling")),
            (Sight { probes: Bad, ..WELL }, HandOver("probe"), Pause("probe")),
            (Sight { clock: Bad, ..WELL }, Stop("clock"), Fire("every clock")),
            (Sight { redis: Bad, ..WELL }, Fire("Redis"), Fire("Redis")),
            (Sight { network: Bad, ..WELL }, Pause("network"), Pause("network")),
        ] {
            check(Situation { sight, peers: &[sight, WELL], ..Default::default() }, here_alone);
            for peers in [&[sight][..], &[Sight::default()], &[]] {
                check(Situation { sight, peers, ..Default::default() }, everywhere);
            }
        }
    }

    #[test]
    fn the_first_match_wins() {
        let cut_off = Situation { sight: Sight { database: Bad, ..WELL }, peers: &[WELL], ..Default::default() };
        check(Situation { spool_full: true, ..cut_off }, Pause("spool"));
        check(Situation { leases_lapsed: true, ..cut_off }, Pause("lease"));
        check(Situation { leases_lapsed: true, datacenter_off: true, ..cut_off }, SwitchOff);
        assert_eq!(decide(&Situation { sight: WELL, ..Default::default() }), Fire(""));
    }
}
