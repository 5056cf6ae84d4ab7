use futures::StreamExt;
use futures::stream::BoxStream;
use tickring_cluster::{Etcd, Renewal};
use tickring_testkit::{EtcdServer, PATIENCE, Proxy};
use tokio::time::timeout;

use crate::{connect, join, member, members, refusal, register, retry};

/// Reads only after a tick, as a node does.
async fn ticks_until_off(etcd: &Etcd, changes: &mut BoxStream<'static, ()>, datacenter: &str) {
    let seen = async {
        while changes.next().await.is_some() {
            if etcd.membership().await.is_ok_and(|membership| membership.switches.contains_key(datacenter)) {
                return;
            }
        }
        panic!("the stream ended");
    };
    timeout(PATIENCE, seen).await.expect("a tick after the change");
}

fn switch_off(server: &EtcdServer, datacenter: &str) {
    server.ctl(&["put", &format!("/tickring/test/datacenters/{datacenter}"), "off"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lease_and_a_watch_outlive_the_leader_and_a_minority_answers_nothing() {
    let mut servers = EtcdServer::start_members(3, None, &[]);
    servers.sort_by_cached_key(|server| !server.is_leader());
    let etcd = connect(&servers.iter().map(|server| server.url.as_str()).collect::<Vec<_>>().join(",")).await;
    let (registration, _renewing) = join(&etcd, &member("a", 1)).await;
    let mut changes = etcd.changes();
    changes.next().await;

    servers[0].server.kill();
    retry(async || etcd.set_switch("east", false).await).await;
    ticks_until_off(&etcd, &mut changes, "east").await;
    assert_eq!(retry(async || etcd.renew(&registration).await).await, Renewal::Alive);
    assert_eq!(members(&etcd).await, [member("a", 1)]);

    servers[1].server.kill();
    refusal(&servers[2].url, async || etcd.renew(&registration).await).await;
    refusal(&servers[2].url, async || etcd.membership().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_leaves_a_frozen_endpoint_unaided() {
    let server = EtcdServer::start();
    let proxy = Proxy::to(server.port);
    let etcd = Etcd::new(&format!("http://127.0.0.1:{},{}", proxy.port, server.url), "test").unwrap();
    let mut changes = etcd.changes();
    changes.next().await;
    proxy.freeze();
    switch_off(&server, "east");
    timeout(PATIENCE, changes.next()).await.unwrap();
    assert!(etcd.membership().await.unwrap().switches.contains_key("east"));
}

#[tokio::test(flavor = "multi_thread")]
async fn everything_resumes_after_an_outage_with_compaction() {
    let mut server = EtcdServer::start();
    let proxy = Proxy::to(server.port);
    let (etcd, direct) = (connect(&format!("http://127.0.0.1:{}", proxy.port)).await, connect(&server.url).await);
    let (registration, _renewing) = join(&etcd, &member("a", 1)).await;
    let mut changes = etcd.changes();
    changes.next().await;

    proxy.freeze();
    refusal("no answer within 1s", async || etcd.renew(&registration).await).await;
    proxy.cut();
    let mut direct_changes = direct.changes();
    while !members(&direct).await.is_empty() {
        direct_changes.next().await;
    }
    switch_off(&server, "east");
    server.compact();
    server.restart();
    proxy.heal();

    ticks_until_off(&etcd, &mut changes, "east").await;
    assert_eq!(retry(async || etcd.renew(&registration).await).await, Renewal::Lost);
    register(&etcd, &member("a", 1)).await;
    switch_off(&server, "west");
    ticks_until_off(&etcd, &mut changes, "west").await;
}
