//! Finds a node that answers: one that the worker was told of at its start, or one that it has learnt of since.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rand::seq::SliceRandom;
use tickring_proto::GetCallerRequest;
use tokio::time::{sleep, timeout};
use tonic::Code;

use crate::{Client, Error, Settings};

/// The next node is tried after this long, without waiting for the last to fail.
const STAGGER: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Dialer {
    settings: Settings,
    given: Vec<String>,
    learnt: Vec<String>,
    last: String,
}

/// Trying again cannot help.
pub fn is_final(error: &Error) -> bool {
    matches!(error, Error::Settings(_))
        || matches!(error.code(), Some(Code::Unauthenticated | Code::PermissionDenied | Code::InvalidArgument))
}

impl Dialer {
    pub fn new(settings: &Settings) -> Self {
        let given = settings.url.split(',').map(|url| url.trim().trim_end_matches('/').into()).collect();
        Self { settings: settings.clone(), given, learnt: Vec::new(), last: String::new() }
    }

    pub fn learn(&mut self, mut urls: Vec<String>) {
        // A token that was entrusted to TLS never goes out in the clear.
        let needs_tls = self.given.iter().all(|url| url.starts_with("https:"));
        urls.retain(|url| !self.given.contains(url) && (!needs_tls || url.starts_with("https:")));
        urls.sort();
        urls.dedup();
        self.learnt = urls;
    }

    /// The error is one that is final if there is any, else the first.
    pub async fn dial(&mut self) -> Result<Client, Error> {
        self.learnt.shuffle(&mut rand::rng());
        let mut urls = [&self.given[..], &self.learnt].concat();
        // Second and not last, since it may be a load balancer, and the only way in.
        if urls.len() > 1 && urls[0] == self.last {
            urls.swap(0, 1);
        }
        let try_url = |(url, place): (String, u32)| {
            let settings = Settings { url, ..self.settings.clone() };
            async move {
                sleep(STAGGER * place).await;
                let silent = |elapsed| Error::unreachable(&settings.url, &elapsed);
                timeout(PATIENCE, greet(&settings)).await.map_err(silent)?
            }
        };
        let (mut tries, mut errors) = (FuturesUnordered::from_iter(urls.into_iter().zip(0..).map(try_url)), Vec::new());
        while let Some(tried) = tries.next().await {
            match tried {
                Ok(client) => {
                    client.url().clone_into(&mut self.last);
                    return Ok(client);
                }
                Err(error) => errors.push(error),
            }
        }
        Err(errors.swap_remove(errors.iter().position(is_final).unwrap_or(0)))
    }
}

/// A host may accept connections for a process that is stalled, so only an answer counts.
async fn greet(settings: &Settings) -> Result<Client, Error> {
    let client = Client::connect(settings).await?;
    client.get_caller(GetCallerRequest {}).await?;
    Ok(client)
}
