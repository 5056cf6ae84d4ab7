//! A provider's exception, in words.

use tickring_model::{Outcome, Verdict};

use super::hessian::View;
use crate::rpc::succeeded_with;

const CAUSES_MAX: usize = 8;

/// Its class and message, and those of its causes.
pub(super) fn failed_with(exception: View) -> Outcome {
    let chain = std::iter::successors(Some(exception), |exception| exception.field("cause")).take(CAUSES_MAX);
    let lines = chain.filter_map(|exception| {
        let text = |name| exception.field(name).and_then(View::text);
        // A generic invocation's exception is wrapped, with the original's class and message as text.
        let (class, message) = match text("exceptionClass") {
            Some(class) => (class, text("exceptionMessage")),
            None => (exception.class()?, text("detailMessage")),
        };
        Some(message.map_or_else(|| class.to_owned(), |message| format!("{class}: {message}")))
    });
    let description = lines.collect::<Vec<_>>().join("\nCaused by: ");
    match description.as_str() {
        "" => Outcome { verdict: Verdict::Failed, ..succeeded_with(&exception) },
        description => Outcome::new(Verdict::Failed, description),
    }
}
