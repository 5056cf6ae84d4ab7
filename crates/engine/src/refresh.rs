//! Keeping owned groups current: changed definitions, mail, and telling writers that a change is in force.

use tickring_model::*;

use crate::ownership::Hold;
use crate::{Effect, Engine};

const RETRY_AFTER: Ms = 250;

pub struct Tell {
    ticket: u64,
    versions: Vec<(Group, u64)>,
}

impl Engine {
    pub(crate) fn tell(&mut self, ticket: u64, versions: Vec<(Group, u64)>) {
        for (group, version) in &versions {
            let slot = &mut self.slots[group.index()];
            slot.version = slot.version.max(*version);
            self.active.insert(*group);
        }
        self.tells.push(Tell { ticket, versions });
    }

    pub(crate) fn loaded(&mut self, group: Group, definitions: Option<Definitions>) {
        let (cx, slot) = (&mut self.cx, &mut self.slots[group.index()]);
        slot.loading = false;
        self.active.insert(group);
        self.at_rest = None;
        match (definitions, &mut slot.hold) {
            (None, _) => slot.retry_at = cx.now.mono + RETRY_AFTER,
            (Some(definitions), Hold::Owned(shard)) => {
                // A database that failed over may have forgotten a version that this node was told of.
                if definitions.version <= shard.version {
                    slot.retry_at = cx.now.mono + RETRY_AFTER;
                }
                shard.update(definitions, cx);
            }
            (Some(definitions), Hold::Free) if definitions.complete => slot.hold = Hold::Prepared(definitions),
            _ => {}
        }
    }

    pub(crate) fn refresh(&mut self) {
        let (cx, committed) = (&mut self.cx, self.journal.committed);
        let (mut loads, mut mailboxes) = (Vec::new(), Vec::new());
        for group in self.active.iter() {
            let slot = &mut self.slots[group.index()];
            let Hold::Owned(shard) = &mut slot.hold else { continue };
            if slot.version > shard.version && !slot.loading && cx.now.mono >= slot.retry_at {
                slot.loading = true;
                loads.push((slot.group, shard.version));
            }
            if shard.start_reading_mail(committed, cx.now.mono) {
                mailboxes.push((shard.tenure(), shard.version));
            }
            shard.start_recheck(cx);
        }
        if !loads.is_empty() {
            cx.effects.push(Effect::Load(loads));
        }
        if !mailboxes.is_empty() {
            cx.effects.push(Effect::ReadMail(mailboxes));
        }

        let in_force = |(group, version): &(Group, u64)| match &self.slots[group.index()].hold {
            Hold::Owned(shard) => shard.version >= *version,
            // The take may have read the definitions just before the write.
            Hold::Taking(_) => false,
            _ => true,
        };
        let told = self.tells.extract_if(.., |tell| tell.versions.iter().all(in_force));
        cx.effects.extend(told.map(|tell| Effect::Told { ticket: tell.ticket }));
    }
}
