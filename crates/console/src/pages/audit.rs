//! Who changed what.

use askama::Template;
use tickring_proto::{AuditEntry, ListAuditRequest};

use crate::links;
use crate::page::Page;
use crate::visit::{Answer, Fields, Visit, render};

const PAGE_ENTRIES: u32 = 50;

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    page: &'a Page,
    fields: &'a Fields,
    entries: Vec<AuditEntry>,
    next_page: String,
}

pub async fn list(visit: Visit) -> Answer {
    let (Visit { service, caller, page, fields, .. }, (namespace, name)) = (&visit, visit.subject());
    let request = ListAuditRequest { namespace, name, page_size: PAGE_ENTRIES, page_token: fields.text("page") };
    let found = service.list_audit(caller, request).await?;
    render(&AuditPage { page, fields, entries: found.entries, next_page: found.next_page_token })
}
