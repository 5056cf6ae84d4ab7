//! Joins the store, the node, the API and the listener into one running whole.

use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;

use tickring_api::Service;
use tickring_node::Node;
use tickring_store::Store;

use crate::listener::Listener;
use crate::{Config, Error, Handlers};

/// A node that is firing, and whose port is bound but not yet served.
pub struct Server {
    pub node: Node,
    pub service: Service,
    listener: Option<Listener>,
}

impl Server {
    /// Without `listen` it has no port, which only a lone node can do without.
    pub async fn start(config: &Config, listen: bool, handlers: Handlers) -> Result<Self, Error> {
        let listener = if listen || config.etcd.is_some() { Some(Listener::bind(config).await?) } else { None };
        let (mut settings, retention) =
            (config.node_settings(listener.as_ref().map(|it| it.address))?, config.retention()?);
        settings.targets.handlers = handlers;
        let data_dir = &settings.data_dir;
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data_dir);
        made.map_err(|error| Error::setting(data_dir.display(), error))?;
        let store = match &config.database {
            Some(url) => Store::open(url).await,
            None => Store::open_sqlite(config.sqlite_file()).await,
        };
        let node =
            Node::start(settings, store.map_err(tickring_node::NodeError::from)?.with_retention(retention)).await?;
        Ok(Self { service: Service::new(node.clone()), node, listener })
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.listener.as_ref().map(|listener| listener.address)
    }

    /// Serves the API, peers and `more` until the node has stopped.
    pub async fn serve(self, more: axum::Router) -> Result<(), Error> {
        if let Some(listener) = self.listener {
            let router = tickring_api::router(self.service).merge(self.node.peer_router()).merge(more);
            listener.serve(router, self.node.stopped()).await;
        }
        Ok(self.node.stopped().await?)
    }
}
