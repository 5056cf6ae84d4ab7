//! Gives an attempt's placeholders their values.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use tickring_model::template::{Landing, Placeholder, render};
use tickring_model::{Dispatch, Outcome};

use crate::Context;
use crate::attempt::fatal;
use crate::secrets::Secrets;
use crate::stamp::instant_text;

pub(crate) struct Filler<'a> {
    pub dispatch: &'a Dispatch,
    pub context: &'a dyn Context,
    /// Gains each secret that is used.
    pub secrets: &'a mut Secrets,
}

impl Filler<'_> {
    pub fn fill<'t>(&mut self, template: &'t str, landing: Landing) -> Result<Cow<'t, str>, Outcome> {
        render(template, landing, |placeholder| self.value(placeholder)).map_err(|error| fatal(error.to_string()))
    }

    fn value(&mut self, placeholder: Placeholder) -> Option<Arc<str>> {
        let Dispatch { id, job, params, .. } = self.dispatch;
        match placeholder {
            Placeholder::Secret(name) => {
                self.context.secret(job.namespace(), name).inspect(|secret| self.secrets.add(secret.clone()))
            }
            Placeholder::Param(name) => {
                params.iter().chain(&job.policy.params).find_map(|params| params.get(name)).map(|v| v.as_str().into())
            }
            Placeholder::ScheduledAt => Some(instant_text(id.run.at).into()),
            Placeholder::ScheduledDate => {
                let local = job.policy.zone.to_datetime(Timestamp::from_millisecond(id.run.at).ok()?);
                Some(local.date().to_string().into())
            }
        }
    }
}
