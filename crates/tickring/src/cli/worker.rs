//! `tickring worker`, and the list of workers.

use anyhow::{Context, Result};
use clap::Args;
use tickring_client::{Handlers, Worker};
use tickring_proto::ListWorkersRequest;

use super::output::Listing;
use super::runs::key_and_value;
use super::serve::start_logging;
use super::session::{Options, Session};
use super::signals::Signals;

#[derive(Args)]
pub struct Work {
    /// What a job's `names` and `prefer` match [default: the host's]
    #[arg(long, env = "TICKRING_WORKER_NAME")]
    name: Option<String>,
    /// What a job's `labels` match; repeat it for several
    #[arg(long = "label", value_name = "K=V", value_parser = key_and_value)]
    labels: Vec<(String, String)>,
    /// How many commands it runs at once
    #[arg(long, env = "TICKRING_SLOTS", value_name = "N", default_value_t = Worker::DEFAULT_SLOTS, value_parser = clap::value_parser!(u32).range(1..))]
    slots: u32,
    /// [default: that of the node that it is connected to]
    #[arg(long, env = "TICKRING_DATACENTER", value_name = "NAME")]
    datacenter: Option<String>,
    /// text or json [default: text]
    #[arg(long, env = "TICKRING_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<String>,
    /// error, warn, info or debug [default: info]
    #[arg(long, env = "TICKRING_LOG_LEVEL", value_name = "LEVEL")]
    log_level: Option<String>,
}

impl Work {
    pub fn run(self, options: &Options) -> Result<()> {
        anyhow::ensure!(
            options.namespaces.is_empty(),
            "a worker serves the namespaces of its token: make one with `tickring token create NAME --role worker \
             --namespace {}`",
            options.namespace()
        );
        start_logging(self.log_level.as_deref(), self.log_format.as_deref())?;
        tickring_node::raise_file_limit().context("cannot raise the limit on open files")?;
        let host = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        let worker = Worker {
            labels: self.labels.into_iter().collect(),
            slots: self.slots,
            datacenter: self.datacenter,
            runs_commands: true,
            ..Worker::new(self.name.unwrap_or_else(host), Handlers::new())
        };
        let settings = options.settings()?;
        // Dropping it kills the process group of every command that is left.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let (signals, (stop, stopped)) = (Signals::listen()?, tokio::sync::oneshot::channel());
            let interrupted = signals.stop_with(|| {
                tracing::info!("stopping: finishing what is running, and taking nothing new");
                _ = stop.send(());
            });
            tokio::select! {
                result = worker.run(&settings, stopped) => result?,
                () = interrupted => anyhow::bail!("interrupted: the commands that were running have been killed"),
            }
            tracing::info!("stopped");
            Ok(())
        })
    }
}

pub async fn list((): (), session: &Session) -> Result<()> {
    let listed = session.client.list_workers(ListWorkersRequest { namespace: session.namespace() }).await?;
    let header = ["NAME", "BUSY", "RUNS", "LABELS", "NAMESPACES", "DATACENTER", "NODE"];
    Listing::new(session.options.json, header).print(&listed.workers, |worker| {
        let commands = worker.runs_commands.then(|| "(commands)".to_owned());
        [
            worker.name.clone(),
            format!("{}/{}{}", worker.busy, worker.slots, if worker.draining { ", stopping" } else { "" }),
            Vec::from_iter(commands.into_iter().chain(worker.handlers.clone())).join(", "),
            Vec::from_iter(worker.labels.iter().map(|(key, value)| format!("{key}={value}"))).join(", "),
            if worker.namespaces.is_empty() { "(all)".into() } else { worker.namespaces.join(", ") },
            worker.datacenter.clone(),
            worker.node.clone(),
        ]
    })
}
