//! A node that is set up wrongly says why, and disturbs nobody.

use tickring_testkit::{Certificates, EtcdServer, Flavor, RedisServer, free_port};

use crate::harness::*;

/// Returns its log.
fn check_refused(node: &mut Node, cause: &str) -> String {
    node.launch();
    assert_eq!(node.wait_exit(), Some(1));
    let log = node.process.log();
    assert!(log.contains(cause), "{log}");
    log
}

#[test]
fn a_node_with_another_database_or_redis_refuses_to_join() {
    let mut cluster = Cluster::start(1);
    let load = Load::start(&cluster.nodes[0], 30);
    let (database, redis) = (cluster.database.create_database(), RedisServer::start());
    check_refused(cluster.add(&["--database", &database]), "different database");
    check_refused(cluster.add(&["--redis", &redis.url()]), "different Redis");
    cluster.wait_shared_by(&[0]);
    assert_eq!(load.senders(), ["n0"]);
    load.check_exactly_once(&cluster.nodes[0]);
}

#[test]
fn a_cluster_moves_to_another_redis_and_etcd_after_a_full_stop() {
    let mut cluster = Cluster::start(2);
    let load = Load::start(&cluster.nodes[0], 30);
    let (redis, etcd) = (RedisServer::start(), EtcdServer::start());
    for node in &mut cluster.nodes {
        node.stop();
        node.flags.extend(["--redis".into(), redis.url(), "--etcd".into(), etcd.url.clone()]);
    }
    cluster.start_nodes();
    load.check_exactly_once(&cluster.nodes[0]);
    assert!(redis.key_count() >= load.jobs);
}

#[test]
fn a_second_node_under_a_live_nodes_name_is_refused() {
    let mut cluster = Cluster::start(1);
    let load = Load::start(&cluster.nodes[0], 30);
    let twin = cluster.add(&[]);
    twin.name = "n0".into();
    check_refused(twin, "n0");
    load.check_exactly_once(&cluster.nodes[0]);
}

#[test]
fn a_server_that_cannot_be_reached_at_start_is_named_without_its_password() {
    let mut cluster = Cluster::servers(Flavor::Postgres);
    let nowhere = format!("127.0.0.1:{}", free_port());
    for (flag, scheme, path) in [("--database", "postgres", "/db"), ("--etcd", "http", ""), ("--redis", "redis", "")] {
        let log = check_refused(cluster.add(&[flag, &format!("{scheme}://me:hush@{nowhere}{path}")]), &nowhere);
        assert!(!log.contains("hush"), "{log}");
    }
}

#[test]
fn a_cluster_fires_with_passwords_and_tls_and_outlives_etcds_leader() {
    let (mut cluster, tls) = (Cluster::servers(Flavor::Postgres), Certificates::generate());
    let redis = RedisServer::start_with(Some("hush"), Some(&tls), "");
    let mut etcd = EtcdServer::start_members(3, Some(&tls), &["--bcrypt-cost=4"]);
    etcd.sort_by_cached_key(|member| !member.is_leader());
    etcd[0].require_password("hush");
    let hosts: Vec<String> = etcd.iter().map(|member| format!("127.0.0.1:{}", member.port)).collect();
    let etcd_url = format!("https://root:hush@{}?{}", hosts.join(","), tls.url_options());
    let redis_url = format!("rediss://:hush@{}?{}", redis.address(), tls.url_options());
    for _ in 0..2 {
        cluster.add(&["--etcd", &etcd_url, "--redis", &redis_url]);
    }
    cluster.start_nodes();
    let load = Load::start(&cluster.nodes[0], 45);

    etcd[0].server.kill();
    load.rounds(5);
    cluster.add(&["--etcd", &etcd_url, "--redis", &redis_url]).start();
    cluster.wait_shared_by(&[0, 1, 2]);
    load.check_exactly_once(&cluster.nodes[0]);
    assert!(cluster.nodes.iter().all(|node| !node.process.log().contains("hush")));
}
