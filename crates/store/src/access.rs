//! Tokens, secrets and the hosts that a namespace may call. The store sees only hashes and ciphertext.

use serde::{Deserialize, Serialize};
use tickring_model::{Ms, codec};

use crate::catalog::{self, ALLOWED_HOSTS, SECRET, TOKEN};
use crate::sql::Lane;
use crate::{AuditEntry, Author, Catalog, RefusalKind, Result, Store, StoreError, audit};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub name: String,
    pub hash: Vec<u8>,
    pub role: String,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub created_at: Ms,
    pub expires_at: Option<Ms>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub ciphertext: Vec<u8>,
    pub updated_at: Ms,
}

struct Edit<'a> {
    kind: i64,
    path: String,
    /// `None` deletes.
    data: Option<Vec<u8>>,
    entry: AuditEntry,
    /// Says why the edit cannot be made.
    objection: &'a (dyn Fn(&Catalog) -> Option<StoreError> + Sync),
}

fn not_found(what: &str, name: &str) -> StoreError {
    StoreError::refused(RefusalKind::NotFound, format!("there is no {what} {name:?}"))
}

impl Store {
    /// Refused if a token has that name, unless `replace` is set.
    pub async fn put_token(&self, token: &Token, replace: bool, author: &Author) -> Result<()> {
        let name = &token.name;
        let taken = || StoreError::refused(RefusalKind::AlreadyExists, format!("there is already a token {name:?}"));
        let objection = &|catalog: &Catalog| (!replace && catalog.tokens.contains_key(name)).then(taken);
        let scope = if token.namespaces.is_empty() { "every namespace".into() } else { token.namespaces.join(", ") };
        let entry =
            AuditEntry { detail: format!("{} in {scope}", token.role), ..AuditEntry::new("create token", "", name) };
        self.edit(Edit { kind: TOKEN, path: name.clone(), data: Some(codec::encode(token)), entry, objection }, author)
            .await
    }

    pub async fn revoke_token(&self, name: &str, author: &Author) -> Result<()> {
        let objection = &|catalog: &Catalog| (!catalog.tokens.contains_key(name)).then(|| not_found("token", name));
        let entry = AuditEntry::new("revoke token", "", name);
        self.edit(Edit { kind: TOKEN, path: name.into(), data: None, entry, objection }, author).await
    }

    pub async fn set_secret(&self, namespace: &str, name: &str, ciphertext: Vec<u8>, author: &Author) -> Result<()> {
        let data = Some(codec::encode(&Secret { ciphertext, updated_at: (author.clock)() }));
        let entry = AuditEntry::new("set secret", namespace, name);
        self.edit(Edit { kind: SECRET, path: format!("{namespace}/{name}"), data, entry, objection: &|_| None }, author)
            .await
    }

    pub async fn delete_secret(&self, namespace: &str, name: &str, author: &Author) -> Result<()> {
        let path = format!("{namespace}/{name}");
        let objection = &|catalog: &Catalog| (!catalog.secrets.contains_key(&path)).then(|| not_found("secret", &path));
        let entry = AuditEntry::new("delete secret", namespace, name);
        self.edit(Edit { kind: SECRET, path: path.clone(), data: None, entry, objection }, author).await
    }

    /// No hosts lifts the limit.
    pub async fn set_allowed_hosts(&self, namespace: &str, hosts: &[String], author: &Author) -> Result<()> {
        let data = (!hosts.is_empty()).then(|| codec::encode(hosts));
        let detail = if hosts.is_empty() { "any host".into() } else { hosts.join(", ") };
        let entry = AuditEntry { detail, ..AuditEntry::new("set allowed hosts", namespace, "") };
        self.edit(Edit { kind: ALLOWED_HOSTS, path: namespace.into(), data, entry, objection: &|_| None }, author).await
    }

    async fn edit(&self, edit: Edit<'_>, author: &Author) -> Result<()> {
        let mut tx = self.database().transaction(Lane::Definitions, "change who may do what").await?;
        if let Some(objection) = (edit.objection)(&*self.lock_definitions(&mut tx).await?) {
            return Err(objection);
        }
        catalog::save(&mut tx, [((edit.kind, edit.path), edit.data)].into()).await?;
        audit::save(&mut tx, vec![AuditEntry { at: (author.clock)(), by: author.name.clone(), ..edit.entry }]).await?;
        tx.commit().await
    }
}
