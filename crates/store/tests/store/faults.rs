//! A database that is frozen, killed, read-only or full, and a client that freezes.

use std::time::Duration;

use serde_json::json;
use tickring_model::*;
use tickring_store::*;
use tickring_testkit::{Database, Flavor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::fixture::*;

fn outage<T>(result: Result<T>) -> Option<Outage> {
    result.err().and_then(|error| error.outage())
}

fn results(job: JobId, seq: u64) -> Batch {
    let write = GroupWrite { ended: successes(job, seq as Ms..seq as Ms + 1), ..GroupWrite::new(job.group(), 1) };
    Batch { writer: ME, seq, groups: vec![write], mail: Vec::new() }
}

async fn outlives_its_server(flavor: Flavor) {
    let mut database = Database::start(flavor);
    let store = Fixture::at(Some((flavor, database.url()))).await;
    let job = store.new_job("a").await;
    store.own(ME, job.group()).await;
    let batches = [1, 2, 3].map(|seq| results(job, seq));

    database.freeze();
    let (renewed, committed, applied) =
        tokio::join!(store.renew(ME), store.commit(&batches[0]), store.put(json!([{"name": "b"}])));
    assert_eq!([outage(renewed), outage(committed), outage(applied)], [Some(Outage::Unreachable); 3]);
    database.thaw();
    store.commit(&batches[0]).await.unwrap();

    store.renew(ME).await.unwrap();
    database.kill();
    assert_eq!(outage(store.groups().await), Some(Outage::Unreachable));
    database.restart();
    assert_eq!(store.renew(ME).await.unwrap().nodes.len(), 1, "a stale connection is replaced unnoticed");
    store.commit(&batches[1]).await.unwrap();

    let set_read_only = |database: &mut Database, on: bool| match flavor {
        Flavor::Postgres => {
            database.admin(&format!("ALTER DATABASE tickring SET default_transaction_read_only = {on}"));
            if on {
                database.restart();
            }
        }
        Flavor::MySql => drop(database.admin(&format!("SET GLOBAL super_read_only = {on}"))),
        Flavor::MariaDb => {
            database.admin(&format!("SET GLOBAL tx_read_only = {on}"));
            database.admin("KILL CONNECTION USER root");
        }
    };
    set_read_only(&mut database, true);
    assert_eq!([outage(store.commit(&batches[2]).await), outage(store.renew(ME).await)], [Some(Outage::ReadOnly); 2]);
    assert_eq!(store.runs(job, &RunQuery::default()).await.unwrap().len(), 2);
    set_read_only(&mut database, false);
    store.commit(&batches[2]).await.unwrap();
    assert_eq!(store.runs(job, &RunQuery::default()).await.unwrap().len(), 3);
}

#[tokio::test]
async fn the_store_outlives_postgres() {
    outlives_its_server(Flavor::Postgres).await;
}

#[tokio::test]
async fn the_store_outlives_mariadb() {
    outlives_its_server(Flavor::MariaDb).await;
}

#[tokio::test]
async fn the_store_outlives_mysql() {
    outlives_its_server(Flavor::MySql).await;
}

contract!(a_lease_is_renewed_while_other_work_waits_for_locks);

async fn a_lease_is_renewed_while_other_work_waits_for_locks(store: Fixture) {
    let job = store.new_job("a").await;
    store.own(ME, job.group()).await;
    let mut blocker = store.connect().await;
    blocker.run("BEGIN; UPDATE tickring_groups SET epoch = epoch; UPDATE tickring_counters SET n = n").await;
    let batch = results(job, 1);
    let mut blocked =
        std::pin::pin!(async { tokio::try_join!(store.commit(&batch), store.put(json!([{"name": "b"}]))) });
    assert!(tokio::time::timeout(Duration::from_millis(200), &mut blocked).await.is_err());
    assert_eq!(store.renew(ME).await.unwrap().nodes.len(), 1);
    assert_eq!(store.groups().await.unwrap().len(), Group::COUNT);
    blocker.run("COMMIT").await;
    blocked.await.unwrap();
}

mod servers {
    use super::*;

    contract!(@servers a_client_that_freezes_in_a_commit_loses_its_locks);

    /// Passes a connection on until the client writes to the journal, and from then on holds it open in silence.
    async fn relay(mut client: TcpStream, port: u16, frozen: tokio::sync::mpsc::Sender<()>) -> std::io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
        let requests = async {
            let mut buffer = vec![0; 1 << 16];
            while let read @ 1.. = from_client.read(&mut buffer).await? {
                if String::from_utf8_lossy(&buffer[..read]).contains("INSERT INTO tickring_journal") {
                    frozen.send(()).await.ok();
                    std::future::pending::<()>().await;
                }
                to_server.write_all(&buffer[..read]).await?;
            }
            Ok(())
        };
        tokio::try_join!(requests, tokio::io::copy(&mut from_server, &mut to_client)).map(drop)
    }

    async fn a_client_that_freezes_in_a_commit_loses_its_locks(store: Fixture) {
        let job = store.new_job("a").await;
        store.own(ME, job.group()).await;
        let (port, listener) = (server(store.flavor.unwrap()).port(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = store.url.replace(&format!(":{port}/"), &format!(":{}/", listener.local_addr().unwrap().port()));
        let (frozen, mut has_frozen) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, frozen.clone()));
            }
        });
        let freezing =
            Store::open(&format!("{url}?ssl-mode=disable{}", if url.starts_with("mysql") { "d" } else { "" }))
                .await
                .unwrap();
        tokio::spawn(async move { freezing.commit(&results(job, 1)).await });
        has_frozen.recv().await;

        store.end_node(ME, None).await.unwrap();
        assert_eq!(store.own(RIVAL, job.group()).await.epoch, 2);
    }
}
