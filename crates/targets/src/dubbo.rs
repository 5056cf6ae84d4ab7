//! Dubbo's generic invocation, over the classic protocol or Triple, at providers that ZooKeeper may list.

mod arguments;
mod classic;
mod connection;
mod exception;
mod frame;
mod hessian;
mod providers;
mod registry;
mod triple;

use tickring_model::{DubboTarget, Job, Outcome, Target};

pub(crate) use self::classic::ClassicLink;
pub(crate) use self::connection::ClassicConnection;
pub(crate) use self::registry::{Registries, RegistryLink};
pub(crate) use self::triple::TripleLink;

/// Every service has this method. Its arguments are the real method's name, its types and its arguments.
const GENERIC_METHOD: &str = "$invoke";

fn target_of(job: &Job) -> Result<&DubboTarget, Outcome> {
    match &job.target {
        Target::Dubbo(target) => Ok(target),
        _ => Err(crate::attempt::fatal("this is not a Dubbo job")),
    }
}
