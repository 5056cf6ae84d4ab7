//! What people ask of a job's owner: a run, a backfill, or an end to one.

use tickring_model::{JobId, Message, codec};

use crate::error::{readable, retrying};
use crate::sql::{Lane, OnConflict, values};
use crate::{AuditEntry, Result, Store, audit, mail};

/// The newest are read, since those are the ones that somebody is looking for.
const LETTERS_SEARCHED_MAX: usize = 1_000;

impl Store {
    /// Sends and audits a message, and returns it. If one was sent under `key` in the last day, that is returned, and
    /// nothing is sent.
    pub async fn request(&self, message: Message, key: Option<u64>, entry: AuditEntry) -> Result<Message> {
        retrying(|| async {
            let mut tx = self.database().transaction(Lane::Request, "send a request to a job's owner").await?;
            if let Some(key) = key.map(|key| key >> 1) {
                let row = values![key, entry.at, codec::encode(&message)];
                tx.insert("tickring_requests", "id, written_at, data", vec![row], OnConflict::Ignore).await?;
                if let Some(row) = tx.row("SELECT data FROM tickring_requests WHERE id = ?", &values![key]).await?
                    && let Some(first) = readable("a request", codec::decode::<Message>(row.bytes(0)?))
                    && first != message
                {
                    return tx.commit().await.map(|()| first);
                }
            }
            mail::post(&mut tx, vec![&message]).await?;
            audit::save(&mut tx, vec![entry.clone()]).await?;
            tx.commit().await.map(|()| message.clone())
        })
        .await
    }

    /// The messages about a job that its owner has not yet acted on.
    pub async fn unread_mail(&self, job: JobId) -> Result<Vec<Message>> {
        let mut session = self.database().read(Lane::Request, "read a job's mail").await?;
        let sql = "SELECT data FROM tickring_mail WHERE grp = ? ORDER BY id DESC LIMIT ?";
        let mut messages = Vec::new();
        for row in session.rows(sql, &values![job.group(), LETTERS_SEARCHED_MAX]).await? {
            let letter: Vec<Message> = readable("a letter", codec::decode(row.bytes(0)?)).unwrap_or_default();
            messages.extend(letter.into_iter().filter(|message| message.job() == job));
        }
        Ok(messages)
    }
}
