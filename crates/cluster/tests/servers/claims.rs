use std::io::{Read, Write};

use tickring_cluster::Claims;
use tickring_model::{Claim, ClaimToken, Group, RunId};
use tickring_testkit::{Certificates, RedisServer, free_port};

use crate::{all_lost_to, batch, refusal, retry, token};

async fn claim(claims: &Claims, batch: &[Claim]) -> Vec<(usize, ClaimToken)> {
    retry(async || claims.claim(batch).await).await
}

#[tokio::test]
async fn the_first_claim_wins_and_its_holder_may_ask_again() {
    let server = RedisServer::start();
    let claims = Claims::new(&server.url(), "test").unwrap();
    assert_eq!(claim(&claims, &[]).await, []);
    assert_eq!(claim(&claims, &batch(1, token(1, 5))).await, []);
    assert_eq!(claim(&claims, &batch(1, ClaimToken { made_at: 9, ..token(1, 5) })).await, []);
    assert_eq!(claim(&claims, &batch(1, token(2, 5))).await, all_lost_to(token(1, 5)));
    assert_eq!(claim(&claims, &batch(1, token(1, 6))).await, all_lost_to(token(1, 5)));
    assert_eq!(server.key_count(), Group::COUNT);
    let life: u32 = server.cli(&["EVAL", "return redis.call('PTTL', redis.call('RANDOMKEY'))", "0"]).parse().unwrap();
    assert!((1..=30_000).contains(&life));

    let held = batch(1, token(2, 5))[3].run;
    let runs = [RunId { at: 2, ..held }, held, RunId { slot: 256, ..held }, RunId { slot: u64::MAX, ..held }];
    assert_eq!(claim(&claims, &runs.map(|run| Claim { run, token: token(2, 5) })).await, [(1, token(1, 5))]);
    assert_eq!(claim(&Claims::new(&server.url(), "copy").unwrap(), &batch(1, token(2, 5))).await, []);
}

#[tokio::test]
async fn rivals_in_flight_together_never_both_win() {
    let server = RedisServer::start();
    let rivals = (1..=6).map(async |holder| {
        let lost = claim(&Claims::new(&server.url(), "test").unwrap(), &batch(1, token(holder, 1))).await;
        Group::COUNT - lost.len()
    });
    assert_eq!(futures::future::join_all(rivals).await.iter().sum::<usize>(), Group::COUNT);
}

#[tokio::test]
async fn a_value_that_is_no_token_is_lost_to_nobody() {
    let server = RedisServer::start();
    let (claims, one) = (Claims::new(&server.url(), "test").unwrap(), &batch(1, token(1, 1))[..1]);
    claim(&claims, one).await;
    for command in ["SET", "LPUSH"] {
        let spoil = "local key = redis.call('RANDOMKEY'); redis.call('DEL', key); redis.call(ARGV[1], key, 'junk')";
        server.cli(&["EVAL", spoil, "0", command]);
        assert_eq!(claim(&claims, one).await, [(0, ClaimToken { made_at: 0, ..token(0, 0) })]);
    }
}

#[tokio::test]
async fn a_nonce_is_found_only_on_the_same_server_and_database() {
    let (server, other) = (RedisServer::start(), RedisServer::start());
    let joining = Claims::new(&server.url(), "test").unwrap();
    retry(async || joining.put_nonce(7).await).await;
    for (url, nonce, found) in
        [(server.url(), 7, true), (server.url(), 8, false), (server.url() + "/1", 7, false), (other.url(), 7, false)]
    {
        assert_eq!(retry(async || Claims::new(&url, "test")?.has_nonce(nonce).await).await, found, "{url}");
    }
}

#[tokio::test]
async fn a_password_and_certificates_are_used_and_never_shown() {
    let (tls, stranger) = (Certificates::generate(), Certificates::generate());
    let least_rights = "user app on >hush/2 ~tr:* +set +psetex +exists\n";
    let server = RedisServer::start_with(Some("hush1"), Some(&tls), least_rights);
    let url = |login: &str, options: &str| format!("rediss://{login}{}?{options}", server.address());
    for login in [":hush1@", "app:hush%2F2@"] {
        let claims = retry(async || Claims::connect(&url(login, &tls.url_options()), "test").await).await;
        assert_eq!(claim(&claims, &batch(1, token(1, 1))).await, []);
    }
    for (url, cause) in [
        (url("", &tls.url_options()), "needs a password"),
        (url(":hush3@", &tls.url_options()), "invalid username-password"),
        (url(":hush1@", &stranger.url_options()), "invalid peer certificate"),
        (url(":hush1@", &format!("ca={}", tls.ca.display())), "Redis at"),
        (format!("redis://:hush1@{}", server.address()), "Redis at"),
    ] {
        let error = refusal(cause, async || Claims::connect(&url, "test").await).await;
        assert!(error.contains(&server.address()) && !error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn a_redis_older_than_7_is_refused() {
    for (hello, cause) in [
        ("*2\r\n$7\r\nversion\r\n$6\r\n6.2.14\r\n", "is version 6.2.14; Tickring needs Redis 7 or later"),
        ("-ERR unknown command `HELLO`\r\n", "is older than 6; Tickring needs Redis 7 or later"),
    ] {
        let old = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("redis://{}", old.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in old.incoming().flatten() {
                while stream.read(&mut [0; 512]).is_ok_and(|read| read > 0) {
                    stream.write_all(hello.as_bytes()).ok();
                }
            }
        });
        refusal(cause, async || Claims::connect(&url, "test").await).await;
    }
}

#[tokio::test]
async fn wrong_settings_say_what_to_fix() {
    let absent = format!("redis://127.0.0.1:{}", free_port());
    for (url, cause) in [
        ("127.0.0.1:6379", "it has no scheme"),
        ("http://:hush@a", "it must start with redis://"),
        ("redis://:hush@", "a host is missing"),
        ("redis://:hush?1@a", "%3F"),
        ("redis://a,b", "several hosts need redis+sentinel:// or redis+cluster://"),
        ("redis://a/first", "a database's number"),
        ("redis://a?password=hush", "an option other than"),
        ("redis://a?ca=Cargo.toml", "its scheme is not one with TLS"),
        ("rediss://a?cert=Cargo.toml", "cert and key go together"),
        ("redis+sentinel://a,b", "the master's name"),
        ("redis+cluster://a/1", "no numbered databases"),
    ] {
        let error = Claims::new(url, "test").err().expect(url).to_string();
        assert!(error.contains(cause) && !error.contains("hush"), "{url}: {error}");
    }
    refusal(&format!("Redis at {}: Connection refused", &absent[8..]), async || Claims::connect(&absent, "test").await)
        .await;
}
