//! A generic invocation over `dubbo://`.

use std::sync::Arc;

use tickring_model::template::Landing;
use tickring_model::{Outcome, Verdict};
use tokio::time::Instant;

use super::arguments::write_generic;
use super::exception::failed_with;
use super::frame::{Frame, STATUS_OK};
use super::hessian::{Malformed, Reader, Writer};
use super::{ClassicConnection, GENERIC_METHOD, target_of};
use crate::attempt::Stop;
use crate::fill::Filler;
use crate::host::{Call, Host, Link, call_timeout};
use crate::net::Refusal;
use crate::rpc::{succeeded_with, too_large, unreadable};

const PROTOCOL_VERSION: &str = "2.0.2";
const GENERIC_SIGNATURE: &str = "Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/Object;";
const NO_VERSION: &str = "0.0.0";
const STATUS_TIMEOUTS: [u8; 2] = [30, 31];
const STATUS_BAD_REQUEST: u8 = 40;
const STATUS_NO_THREAD_FREE: u8 = 100;

pub(crate) struct ClassicLink(Arc<ClassicConnection>);

impl ClassicLink {
    pub async fn open(host: &Host) -> Result<Self, Refusal> {
        let connect = |_| async { host.dial().await.map(ClassicConnection::open) };
        host.pools.dubbo.seat(connect).await.map(Self)
    }
}

impl Link for ClassicLink {
    type Request = Vec<u8>;

    async fn prepare(&mut self, call: &mut Call<'_>) -> Result<Vec<u8>, Stop> {
        let (dispatch, context) = (&call.attempt.dispatch, &*call.host.shared.context);
        let (target, mut filler) = (target_of(&dispatch.job)?, Filler { dispatch, context, secrets: call.secrets });
        let version = if target.version.is_empty() { NO_VERSION } else { &target.version };
        let mut out = Writer(Vec::with_capacity(512 + target.args.len()));
        for text in [PROTOCOL_VERSION, &target.interface, version, GENERIC_METHOD, GENERIC_SIGNATURE] {
            out.string(text);
        }
        write_generic(target, &mut filler, &mut out)?;

        out.begin_map();
        let mut attach = |name: &str, value: &str| [name, value].into_iter().for_each(|text| out.string(text));
        for (name, template) in &target.attachments {
            attach(name, &filler.fill(template, Landing::Text)?);
        }
        // After the job's own, since of two with one name the provider keeps the last.
        attach("path", &target.interface);
        attach("interface", &target.interface);
        attach("version", version);
        attach("group", &target.group);
        attach("generic", "true");
        attach("timeout", &call_timeout(&dispatch.job).as_millis().min(i32::MAX as u128).to_string());
        call.stamper.stamp(dispatch, context, |stamp, value| attach(stamp.name(), &String::from_utf8_lossy(&value)));
        out.end_map();
        Ok(out.0)
    }

    async fn exchange(&mut self, request: Vec<u8>) -> Result<Outcome, Stop> {
        let frame = self.0.call(&request).await?;
        let outcome = match &frame.body {
            None => too_large(),
            Some(_) if !frame.is_hessian() => unreadable("it is not in Hessian 2"),
            Some(body) => read_reply(&frame, body).unwrap_or_else(unreadable),
        };
        Ok(Outcome { status: Some(frame.status.into()), ..outcome })
    }

    fn is_usable(&self, now: Instant) -> bool {
        self.0.is_usable(now)
    }
}

fn read_reply(frame: &Frame, body: &[u8]) -> Result<Outcome, Malformed> {
    let mut reader = Reader::new(body);
    let verdict = match frame.status {
        // The later three kinds are the same with attachments after them.
        STATUS_OK => {
            return Ok(match reader.int()? {
                0 | 3 => failed_with(reader.read()?),
                1 | 4 => succeeded_with(&reader.read()?),
                2 | 5 => succeeded_with(&()),
                kind => unreadable(format!("{kind} is no kind of result")),
            });
        }
        // Dubbo 3's own message does not give the cause.
        STATUS_BAD_REQUEST => {
            let causes = "dubbo.interface was not found in that version, or the provider does not accept Hessian 2";
            let said = reader.read()?.text().unwrap_or_default();
            return Ok(Outcome::new(Verdict::Failed, &format!("most likely {causes}. It said: {said}")));
        }
        STATUS_NO_THREAD_FREE => Verdict::NotTaken,
        status if STATUS_TIMEOUTS.contains(&status) => Verdict::TimedOut,
        _ => Verdict::Failed,
    };
    Ok(Outcome::new(verdict, reader.read()?.text().unwrap_or_default()))
}
