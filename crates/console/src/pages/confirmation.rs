//! Asks before an action that is hard to take back. The answer is posted to the same address.

use askama::Template;

use crate::page::Page;

#[derive(Template)]
#[template(path = "confirmation.html")]
pub struct Confirmation<'a> {
    pub page: &'a Page,
    pub question: String,
    pub consequence: &'a str,
    /// If it is not empty, it must be ticked, and the action is posted with `force`.
    pub risk: &'a str,
    pub action: &'a str,
    pub back: String,
}
