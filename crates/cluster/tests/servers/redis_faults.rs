use tickring_cluster::Claims;
use tickring_testkit::{Certificates, Proxy, RedisCluster, RedisSentinel, RedisServer, free_port, wait_until};

use crate::{all_lost_to, batch, refusal, retry, token};

/// A new instant is won by the first to ask, and lost by the second.
async fn check_claims_work(claims: &Claims, at: i64) {
    let both =
        async || Ok((claims.claim(&batch(at, token(1, 1))).await?, claims.claim(&batch(at, token(2, 2))).await?));
    assert_eq!(retry(both).await, (vec![], all_lost_to(token(1, 1))));
}

#[tokio::test]
async fn claims_resume_after_a_restart_a_freeze_a_full_memory_and_a_spell_as_a_replica() {
    let (mut server, master) = (RedisServer::start(), RedisServer::start());
    let proxy = Proxy::to(server.port);
    let claims = Claims::new(&format!("redis://127.0.0.1:{}", proxy.port), "test").unwrap();
    let check_fails = async |cause| {
        refusal(cause, async || claims.claim(&batch(0, token(1, 1))).await).await;
        refusal(cause, async || claims.ping().await).await;
    };
    check_claims_work(&claims, 1).await;

    server.restart();
    check_claims_work(&claims, 2).await;

    proxy.freeze();
    check_fails("no answer within").await;
    proxy.heal();
    check_claims_work(&claims, 3).await;

    server.cli(&["CONFIG", "SET", "maxmemory", "1"]);
    check_fails("maxmemory").await;
    server.cli(&["CONFIG", "SET", "maxmemory", "0"]);
    check_claims_work(&claims, 4).await;

    server.cli(&["REPLICAOF", "127.0.0.1", &master.port.to_string()]);
    check_fails("read-only replica").await;
    server.cli(&["REPLICAOF", "NO", "ONE"]);
    check_claims_work(&claims, 5).await;
}

#[tokio::test]
async fn claims_follow_a_sentinel_failover() {
    let tls = Certificates::generate();
    let mut redis = RedisSentinel::start(Some("hush"), Some(&tls));
    let (sentinel, options) = (redis.sentinel.address(), tls.url_options());
    let url = |hosts: &str, master: &str| {
        format!("rediss+sentinel://:hush@{hosts}/{master}?sentinel_password=hush&{options}")
    };
    let claims = Claims::new(&url(&format!("127.0.0.1:{},{sentinel}", free_port()), "main"), "test").unwrap();
    check_claims_work(&claims, 1).await;
    refusal("no master named \"other\"", async || Claims::connect(&url(&sentinel, "other"), "test").await).await;
    let direct = format!("rediss://:hush@{sentinel}?{options}");
    refusal("is a Sentinel", async || Claims::connect(&direct, "test").await).await;

    redis.master.server.kill();
    check_claims_work(&claims, 2).await;
    assert!(redis.replica.cli(&["ROLE"]).starts_with("master"));
}

#[tokio::test]
async fn claims_spread_over_a_redis_cluster_and_follow_its_failover() {
    let tls = Certificates::generate();
    let mut redis = RedisCluster::start(Some("hush"), Some(&tls));
    let options = tls.url_options();
    let claims = Claims::new(&format!("rediss+cluster://:hush@{}?{options}", redis.addresses()), "test").unwrap();
    check_claims_work(&claims, 1).await;
    assert!(redis.masters.iter().all(|master| master.key_count() > 250));
    retry(async || claims.put_nonce(7).await).await;
    assert!(retry(async || claims.has_nonce(7).await).await);
    let direct = format!("rediss://:hush@{}?{options}", redis.masters[1].address());
    refusal("use redis+cluster://", async || Claims::connect(&direct, "test").await).await;

    // A planned failover leaves the old connection open, answering MOVED.
    redis.replica.cli(&["CLUSTER", "FAILOVER"]);
    wait_until("the old master to follow", || redis.masters[0].cli(&["ROLE"]).lines().any(|line| line == "connected"));
    check_claims_work(&claims, 2).await;

    redis.replica.server.kill();
    check_claims_work(&claims, 3).await;
    retry(async || claims.ping().await).await;
    assert!(redis.masters[0].cli(&["ROLE"]).starts_with("master"));
}
