use futures::StreamExt;
use tickring_cluster::{Admission, Etcd, Renewal};
use tickring_model::Member;
use tickring_testkit::{Certificates, EtcdServer, free_port};

use crate::{connect, join, member, members, refusal, register, retry};

#[tokio::test(flavor = "multi_thread")]
async fn a_node_registers_updates_and_leaves() {
    let server = EtcdServer::start();
    let etcd = connect(&server.url).await;
    let (registration, _renewing) = join(&etcd, &member("a", 1)).await;
    let stored = server.ctl(&["get", "--print-value-only", "/tickring/test/nodes/a"]);
    assert_eq!(serde_json::from_str::<Member>(&stored).unwrap(), member("a", 1));
    assert_eq!(retry(async || etcd.renew(&registration).await).await, Renewal::Alive);

    let draining = Member { in_ring: false, ..member("a", 1) };
    assert_eq!(retry(async || etcd.update(&registration, &draining).await).await, Renewal::Alive);
    assert_eq!(members(&etcd).await, std::slice::from_ref(&draining));
    assert_eq!(members(&Etcd::new(&server.url, "tes").unwrap()).await, []);

    for _ in 0..2 {
        retry(async || etcd.leave(registration.clone()).await).await;
    }
    assert_eq!(retry(async || etcd.renew(&registration).await).await, Renewal::Lost);
    assert_eq!(retry(async || etcd.update(&registration, &draining).await).await, Renewal::Lost);
    assert_eq!(members(&etcd).await, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_has_one_holder_until_its_lease_ends() {
    let server = EtcdServer::start();
    let etcd = connect(&server.url).await;
    let (replaced, _renewing) = join(&etcd, &member("a", 1)).await;
    let (registration, renewing) = join(&etcd, &member("a", 1)).await;
    assert_eq!(retry(async || etcd.renew(&replaced).await).await, Renewal::Lost);
    let admission = retry(async || etcd.register(&member("a", 2)).await).await;
    assert!(matches!(admission, Admission::NameTaken(holder) if holder == member("a", 1)));

    renewing.abort();
    let mut changes = etcd.changes();
    while !members(&etcd).await.is_empty() {
        changes.next().await;
    }
    assert_eq!(retry(async || etcd.renew(&registration).await).await, Renewal::Lost);
    register(&etcd, &member("a", 2)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn switches_read_as_written_and_junk_hides_no_member() {
    let server = EtcdServer::start();
    let etcd = connect(&server.url).await;
    retry(async || etcd.set_switch("east", false).await).await;
    retry(async || etcd.set_switch("west", true).await).await;
    server.ctl(&["put", "/tickring/test/datacenters/north", "Of"]);
    server.ctl(&["put", "/tickring/test/nodes/a", "junk"]);
    server.ctl(&["put", "/tickring/test/nodes/b", "junk"]);
    server.ctl(&["put", "/tickring/test/nodes/c", &serde_json::to_string(&member("c", 3)).unwrap()]);
    let _node = join(&etcd, &member("b", 2)).await;

    let membership = retry(async || etcd.membership().await).await;
    assert_eq!(membership.members, [member("b", 2)]);
    let switches: Vec<_> = membership.switches.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(switches, ["east=off", "north=Of", "west=on"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_proposal_wins_for_good_or_while_a_holder_is_registered() {
    let server = EtcdServer::start();
    let etcd = connect(&server.url).await;
    let proposals = (0..8).map(|number| {
        let etcd = &etcd;
        retry(async move || etcd.shared_value("secret", &number.to_string()).await)
    });
    let answers = futures::future::join_all(proposals).await;
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");

    let mut nodes = Vec::new();
    for (name, incarnation) in [("a", 1), ("b", 2), ("c", 3)] {
        nodes.push(join(&etcd, &member(name, incarnation)).await.0);
    }
    let propose = async |node: usize, value: &str| {
        retry(async || etcd.shared_while_registered(&nodes[node], "database", value).await).await
    };
    assert_eq!([propose(0, "old").await, propose(1, "old").await, propose(2, "new").await], ["old"; 3]);
    retry(async || etcd.leave(nodes[0].clone()).await).await;
    assert_eq!(propose(2, "new").await, "old");
    retry(async || etcd.leave(nodes[1].clone()).await).await;
    assert_eq!(propose(2, "new").await, "new");
    assert_eq!(retry(async || etcd.shared_value("secret", "late").await).await, answers[0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_password_and_certificates_are_used_and_never_shown() {
    let (tls, stranger) = (Certificates::generate(), Certificates::generate());
    let mut server = EtcdServer::start_members(1, Some(&tls), &["--bcrypt-cost=4"]).remove(0);
    server.require_password("hush/,1");
    let address = format!("127.0.0.1:{}", server.port);
    let url = |password: &str, options: &str| format!("https://root:{password}@{address}?{options}");

    let etcd = connect(&url("hush%2F,1", &tls.url_options())).await;
    register(&etcd, &member("a", 1)).await;
    etcd.changes().next().await;
    // A restart voids every token.
    server.restart();
    retry(async || etcd.set_switch("east", false).await).await;

    for (url, cause) in [
        (url("hush2", &tls.url_options()), "invalid user ID or password"),
        (url("hush%2F,1", &stranger.url_options()), "invalid peer certificate"),
        (url("hush%2F,1", &format!("ca={}", tls.ca.display())), &address),
    ] {
        let error = refusal(cause, async || Etcd::connect(&url, "test").await).await;
        assert!(error.contains(&address) && !error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn every_endpoint_that_cannot_be_reached_is_named() {
    let [first, second] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
    let error = refusal("refused", async || Etcd::connect(&format!("{first}, {second}"), "test").await).await;
    assert!(error.contains(&first) && error.contains(&second), "{error}");
}

#[test]
fn wrong_settings_say_what_to_fix() {
    for (urls, cluster, cause) in [
        ("", "test", "it is empty"),
        ("127.0.0.1:2379", "test", "it has no scheme; it looks like http://HOST:2379"),
        ("grpc://a", "test", "it must be http://HOST:PORT"),
        ("http://a:99999", "test", "a port is not a number"),
        ("http://root:hush/1@a", "test", "%2F"),
        ("http://:hush@a", "test", "a user and a password go together"),
        ("https://a?ca=/missing.pem", "test", "cannot read ca file /missing.pem"),
        ("https://a?cacert=x", "test", "an option other than ca, cert, key"),
        ("http://a", "a/b", "must not be empty or hold a slash"),
    ] {
        let error = Etcd::new(urls, cluster).err().expect(urls).to_string();
        assert!(error.contains(cause) && !error.contains("hush"), "{urls}: {error}");
    }
}
