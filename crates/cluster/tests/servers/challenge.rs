use futures::StreamExt;
use tickring_cluster::{Challenge, Etcd, Renewal};
use tickring_model::Incarnation;
use tickring_testkit::{EtcdServer, Proxy, wait_until};

use crate::{connect, join, member, members, retry};

async fn challenge(etcd: &Etcd, incarnation: u64) -> Challenge {
    retry(async || etcd.challenge(Incarnation(incarnation)).await).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_node_loses_its_lease_and_no_other_does() {
    let server = EtcdServer::start();
    let etcd = connect(&server.url).await;
    let (silent, _other) = (join(&etcd, &member("a", 1)).await.0, join(&etcd, &member("b", 2)).await);
    assert_eq!(tokio::join!(challenge(&etcd, 1), challenge(&etcd, 1)), (Challenge::Silent, Challenge::Silent));
    assert_eq!(retry(async || etcd.renew(&silent).await).await, Renewal::Lost);
    assert_eq!(members(&etcd).await, [member("b", 2)]);

    let _restarted = join(&etcd, &member("a", 3)).await;
    assert_eq!(challenge(&etcd, 1).await, Challenge::Silent);
    assert_eq!(members(&etcd).await, [member("a", 3), member("b", 2)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_node_answers_even_after_etcd_restarts_and_writes_nothing_while_idle() {
    let mut server = EtcdServer::start();
    let (node, peer) = (connect(&server.url).await, connect(&server.url).await);
    let answering = node.clone();
    tokio::spawn(async move { answering.answer_challenges(Incarnation(1)).await });
    for _ in 0..2 {
        // A busy machine can make any one answer late.
        let mut answers = futures::stream::iter(0..30).then(|_| challenge(&peer, 1)).boxed_local();
        while answers.next().await.expect("an answered challenge") == Challenge::Silent {}
        server.restart();
    }

    let _node = join(&node, &member("a", 1)).await;
    let (revision, mut changes) = (server.revision(), node.changes());
    changes.next().await;
    changes.next().await;
    assert_eq!(server.revision(), revision);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_etcd_failure_is_never_taken_for_silence() {
    let server = EtcdServer::start();
    let proxy = Proxy::to(server.port);
    // Slow enough that the key is seen long before the challenger is done.
    proxy.delay(std::time::Duration::from_millis(200));
    let (node, peer) = (connect(&server.url).await, connect(&format!("http://127.0.0.1:{}", proxy.port)).await);
    let _node = join(&node, &member("a", 1)).await;
    let challenge = tokio::spawn(async move { peer.challenge(Incarnation(1)).await });
    wait_until("the challenge", || {
        challenge.is_finished() || !server.ctl(&["get", "--prefix", "/tickring/test/challenges/"]).is_empty()
    });
    proxy.freeze();
    assert!(challenge.await.unwrap().is_err());
    assert_eq!(members(&node).await, [member("a", 1)]);
}
