//! The stream, as a worker in another language sees it.

use tickring_client::proto::worker_service_client::WorkerServiceClient;
use tickring_client::proto::*;
use tickring_client::{Client, Settings};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use super::each_attempt;
use crate::harness::{Node, TOKEN};

struct Stream {
    said: mpsc::UnboundedSender<WorkRequest>,
    heard: Streaming<WorkResponse>,
}

fn hello(connection: u32) -> WorkerHello {
    let (session, name, handlers) = ("0123456789abcdef".into(), "raw".into(), vec!["work".into()]);
    WorkerHello { session, connection, name, handlers, slots: 1, ..Default::default() }
}

impl Stream {
    async fn open(node: &Node, token: &str, hello: WorkerHello) -> Self {
        let client = Client::connect(&Settings::new(node.url(), token)).await.unwrap();
        let (said, unsent) = mpsc::unbounded_channel();
        said.send(WorkRequest { hello: Some(hello), ..Default::default() }).unwrap();
        let heard = WorkerServiceClient::new(client.channel()).work(UnboundedReceiverStream::new(unsent)).await;
        Self { said, heard: heard.unwrap().into_inner() }
    }

    async fn wait<T>(&mut self, look: impl Fn(WorkResponse) -> Option<T>) -> Result<T, Status> {
        let looking = async {
            loop {
                _ = self.said.send(WorkRequest::default());
                if let Some(found) = look(self.heard.message().await?.expect("a stream ends with a status")) {
                    return Ok(found);
                }
            }
        };
        tokio::time::timeout(tickring_testkit::PATIENCE, looking).await.expect("the node says it")
    }

    async fn ticket(&mut self) -> Vec<u8> {
        self.wait(|mut response| response.assignments.pop()).await.unwrap().ticket
    }

    async fn succeed(&mut self, ticket: &[u8], reply: &str) {
        let (ticket, verdict) = (ticket.to_vec(), AttemptVerdict::Succeeded.into());
        let output = vec![AttemptOutput { ticket: ticket.clone(), offset: 0, data: reply.into() }];
        let results = vec![AttemptResult { ticket, verdict, reply: reply.into(), ..Default::default() }];
        self.said.send(WorkRequest { sequence: 1, results, output, ..Default::default() }).unwrap();
        self.wait(|response| (response.recorded == 1).then_some(())).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_attempt_is_sent_again_on_a_new_stream_and_only_its_own_session_can_end_it() {
    let node = Node::lone(&[]);
    let other_token = node.cli(&["token", "create", "other", "--role", "worker", "-n", "other"]).ok();
    node.apply("{name: job, handler: work}");
    let id = node.start_run(&["job"]);
    let mut first = Stream::open(&node, TOKEN, hello(1)).await;
    let ticket = first.ticket().await;

    // It has the same name, the same session's text and even the ticket, but another token.
    Stream::open(&node, other_token.trim(), hello(9)).await.succeed(&ticket, "another's").await;

    let mut second = Stream::open(&node, TOKEN, hello(2)).await;
    assert_eq!(second.ticket().await, ticket);
    assert_eq!(first.wait(|_| None::<()>).await.unwrap_err().code(), Code::Unavailable);
    second.succeed(&ticket, "its own").await;
    assert_eq!(each_attempt(&node.json(&["attempts", &id]), "reply"), ["its own"]);
    assert_eq!(node.cli(&["logs", &id]).ok(), "its own");
}

#[tokio::test]
async fn a_bad_hello_is_refused_with_its_cause() {
    let node = Node::lone(&[]);
    for (hello, words) in [
        (WorkerHello { slots: 0, ..hello(1) }, "slots: 0 is outside 1 to 100000"),
        (WorkerHello { name: " ".into(), ..hello(1) }, "name: a name is required"),
        (WorkerHello { session: "1".into(), ..hello(1) }, "session: give at least 16"),
        (WorkerHello { handlers: Vec::new(), ..hello(1) }, "has no handlers"),
        (WorkerHello { handlers: vec!["h".into(); 30_000], ..hello(1) }, "over the limit of 64 KiB"),
        (WorkerHello { datacenter: "x".repeat(2 << 20), ..hello(1) }, "over the limit of 1 MiB"),
        (hello(0), "connection: count"),
    ] {
        let refusal = Stream::open(&node, TOKEN, hello).await.wait(|_| None::<()>).await.unwrap_err();
        assert!(refusal.code() == Code::InvalidArgument && refusal.message().contains(words), "{refusal}");
    }
}
