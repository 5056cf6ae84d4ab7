//! This incarnation's two leases, and what renewing them shows of the database, etcd and the clock.

use tickring_model::{LEASE, Member, Ms, Reach};

use super::Cadence;
use crate::context::Context;
use crate::{Effect, Now, Registered};

const RENEW_EVERY: Ms = 500;
/// Sending stops this long before a lease ends, for clocks that run at different rates.
const MARGIN: Ms = 100;
/// A server is unreachable once it has confirmed nothing for this long.
const PATIENCE: Ms = 2_000;
const CLOCK_ERROR_MAX: Ms = 2_000;
/// A slower answer says too little about when the database read its clock.
const CLOCK_SAMPLE_TRIP_MAX: Ms = 1_000;

pub struct Leases {
    clustered: bool,
    database: Lease,
    etcd: Lease,
    /// A new lease in etcd counts only once a later renewal in the database has succeeded. Until then a peer that saw
    /// the key absent may still end this incarnation.
    etcd_standing: EtcdStanding,
    registered_as: Option<Member>,
    /// The database's clock, less the monotonic one.
    database_epoch: Option<Ms>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EtcdStanding {
    New,
    Confirming,
    Confirmed,
}

struct Lease {
    cadence: Cadence,
    first_sent: Option<Ms>,
    sent: Ms,
    /// When the last renewal that succeeded was sent.
    confirmed: Option<Ms>,
    failed: bool,
}

impl Lease {
    fn new() -> Self {
        Self { cadence: Cadence::new(RENEW_EVERY), first_sent: None, sent: 0, confirmed: None, failed: false }
    }

    fn start(&mut self, now: Ms) -> bool {
        let started = self.cadence.start(now);
        if started {
            self.sent = now;
            self.first_sent.get_or_insert(now);
        }
        started
    }

    fn answered(&mut self, renewed: bool) {
        self.cadence.finish();
        self.failed = !renewed;
        if renewed {
            self.confirmed = Some(self.sent);
        }
    }

    fn until(&self) -> Ms {
        self.confirmed.map_or(Ms::MIN, |sent| sent + LEASE - MARGIN)
    }

    fn reach(&self, now: Ms) -> Reach {
        match self.confirmed.or(self.first_sent) {
            // Only a failure counts, so that a node that wakes from a stall does not blame the server.
            Some(since) if self.failed && now - since > PATIENCE => Reach::Bad,
            _ if self.confirmed.is_some() => Reach::Good,
            _ => Reach::Unknown,
        }
    }
}

impl Leases {
    pub fn new(clustered: bool) -> Self {
        Self {
            clustered,
            database: Lease::new(),
            etcd: Lease::new(),
            etcd_standing: EtcdStanding::New,
            registered_as: None,
            database_epoch: None,
        }
    }

    /// For a new incarnation. A registration in flight is for the old one, and so can only lead to a new lease.
    pub fn restart(&mut self) {
        self.database.confirmed = None;
        self.database.first_sent = None;
        self.etcd_standing = EtcdStanding::New;
        self.etcd.sent = Ms::MIN / 2;
        self.etcd.confirmed = None;
        self.renew_soon();
    }

    pub fn until(&self) -> Ms {
        match (self.clustered, self.etcd_standing) {
            (false, _) => Ms::MAX,
            (true, EtcdStanding::Confirmed) => self.database.until().max(self.etcd.until()),
            (true, _) => self.database.until(),
        }
    }

    pub fn allow(&self, now: Ms) -> bool {
        now < self.until()
    }

    pub fn is_in_database(&self) -> bool {
        !self.clustered || self.database.confirmed.is_some()
    }

    pub fn renew_soon(&mut self) {
        self.database.cadence.soon();
    }

    /// When the latest renewal in the database was sent.
    pub fn renewal_sent(&self) -> Ms {
        self.database.sent
    }

    pub fn renew(&mut self, member: Member, cx: &mut Context) {
        if self.database.start(cx.now.mono) {
            if self.etcd_standing == EtcdStanding::New {
                self.etcd_standing = EtcdStanding::Confirming;
            }
            cx.effects.push(Effect::Renew { incarnation: cx.me, first: !self.is_in_database() });
        }
        if self.registered_as.as_ref() != Some(&member) {
            self.etcd.cadence.soon();
        }
        if self.is_in_database() && self.etcd.start(cx.now.mono) {
            self.registered_as = Some(member.clone());
            cx.effects.push(Effect::Register(member));
        }
    }

    /// `database_now` is `None` if the renewal failed.
    pub fn renewed(&mut self, database_now: Option<Ms>, now: Now) {
        self.database.answered(database_now.is_some());
        let Some(database_now) = database_now else { return };
        if self.etcd_standing == EtcdStanding::Confirming {
            self.etcd_standing = EtcdStanding::Confirmed;
        }
        let trip = now.mono - self.database.sent;
        if trip <= CLOCK_SAMPLE_TRIP_MAX {
            self.database_epoch = Some(database_now - (self.database.sent + trip / 2));
        }
    }

    pub fn registered(&mut self, answer: Option<Registered>) {
        // A lease may have been made afresh by a request whose answer was lost.
        let may_be_new = answer.is_some() && self.etcd.failed && self.etcd.sent > self.etcd.until();
        self.etcd.answered(answer.is_some());
        if may_be_new || answer == Some(Registered::Afresh) {
            self.etcd_standing = EtcdStanding::New;
            self.renew_soon();
        }
    }

    pub fn database(&self, now: Now) -> Reach {
        self.database.reach(now.mono)
    }

    pub fn etcd(&self, now: Now) -> Reach {
        self.etcd.reach(now.mono)
    }

    /// Reckoned from the monotonic clock, so that a jump of the wall clock shows at once.
    pub fn database_time(&self, now: Now) -> Ms {
        self.database_epoch.map_or(now.wall, |epoch| epoch + now.mono)
    }

    pub fn clock(&self, now: Now) -> Reach {
        match self.database_epoch {
            None => Reach::Unknown,
            Some(_) if (now.wall - self.database_time(now)).abs() > CLOCK_ERROR_MAX => Reach::Bad,
            Some(_) => Reach::Good,
        }
    }
}
