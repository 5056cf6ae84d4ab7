//! Durable messages to a group's owner.

use std::collections::BTreeMap;

use tickring_model::{Group, Letter, Mailbox, Message, codec};

use crate::error::{readable, retrying};
use crate::sql::{Lane, OnConflict, Session, Value, values};
use crate::{Result, Store};

const MESSAGES_PER_LETTER_MAX: usize = 256;
const LETTER_BYTES_MAX: usize = 1 << 20;
/// The rest wait for the next read.
const LETTERS_PER_READ_MAX: usize = 64;

impl Store {
    /// Returns the groups that got mail, whose owners should be told.
    pub async fn send(&self, messages: &[Message]) -> Result<Vec<Group>> {
        retrying(|| async {
            let mut tx = self.database().transaction(Lane::Request, "send a request to a job's owner").await?;
            let groups = post(&mut tx, messages.iter().collect()).await?;
            tx.commit().await.map(|()| groups)
        })
        .await
    }

    /// One mailbox for each group asked, in that order.
    pub async fn mail(&self, groups: &[Group]) -> Result<Vec<Mailbox>> {
        let query = |Group(group): &Group| {
            let limit = LETTERS_PER_READ_MAX + 1;
            format!(
                "SELECT * FROM (SELECT grp, id, data FROM tickring_mail WHERE grp = {group} ORDER BY id LIMIT {limit}) m"
            )
        };
        let mut session = self.database().read(Lane::Engine, "read the groups' mail").await?;
        let mut letters = BTreeMap::<Group, BTreeMap<u64, Vec<Message>>>::new();
        for row in session.union(groups.iter().map(query).collect()).await? {
            // An unreadable letter is delivered empty, so that it is deleted.
            let messages = readable("a letter", codec::decode(row.bytes(2)?)).unwrap_or_default();
            letters.entry(row.int(0)?).or_default().insert(row.int(1)?, messages);
        }
        let mailbox = |group: &Group| {
            let letters = letters.remove(group).unwrap_or_default();
            let more = letters.len() > LETTERS_PER_READ_MAX;
            let letters = letters.into_iter().take(LETTERS_PER_READ_MAX).map(|(id, messages)| Letter { id, messages });
            Mailbox { group: *group, letters: letters.collect(), more }
        };
        Ok(groups.iter().map(mailbox).collect())
    }
}

/// Returns the groups that got mail.
pub(crate) async fn post(tx: &mut Session, messages: Vec<&Message>) -> Result<Vec<Group>> {
    let mut by_group = BTreeMap::<Group, Vec<&Message>>::new();
    for message in messages {
        by_group.entry(message.job().group()).or_default().push(message);
    }
    let mut rows = Vec::new();
    for (group, messages) in &by_group {
        messages.chunks(MESSAGES_PER_LETTER_MAX).for_each(|messages| add_letters(&mut rows, *group, messages));
    }
    tx.insert("tickring_mail", "grp, data", rows, OnConflict::Fail).await?;
    Ok(by_group.into_keys().collect())
}

fn add_letters(rows: &mut Vec<Vec<Value>>, group: Group, messages: &[&Message]) {
    let letter = codec::encode(messages);
    if letter.len() <= LETTER_BYTES_MAX || messages.len() == 1 {
        rows.push(values![group, letter]);
    } else {
        messages.chunks(messages.len().div_ceil(2)).for_each(|half| add_letters(rows, group, half));
    }
}
