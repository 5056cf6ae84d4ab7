//! Asks a server for a service's types.

use std::collections::BTreeMap;

use http::HeaderMap;
use http::uri::PathAndQuery;
use prost::Message;
use prost_reflect::DescriptorPool;
use prost_types::FileDescriptorProto;
use tickring_model::{Outcome, Verdict};

use crate::attempt::{Stop, fatal};
use crate::http::Http2Link;
use crate::net::Dialer;
use crate::rpc::{UnaryCall, unreadable};

/// The two versions have the same messages.
const PATHS: [&str; 2] = [
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
];
const NOT_FOUND: i32 = 5;
const UNIMPLEMENTED: i32 = 12;
const FILES_MAX: usize = 1000;
const FILE_BYTES_MAX: usize = 16 << 20;

/// The fields of `ServerReflectionRequest` that are used. One is set.
#[derive(Message)]
struct Question {
    #[prost(string, tag = "3")]
    file_by_filename: String,
    #[prost(string, tag = "4")]
    file_containing_symbol: String,
}

#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = "4")]
    files: Option<Files>,
    #[prost(message, optional, tag = "7")]
    error: Option<Refusal>,
}

#[derive(Message)]
struct Files {
    #[prost(bytes = "vec", repeated, tag = "1")]
    encoded: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Refusal {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

/// The job's own metadata goes along, since a server may want its token for reflection too.
pub(super) async fn ask(
    link: &mut Http2Link,
    dialer: &Dialer,
    service: &str,
    own: &BTreeMap<String, String>,
    headers: &HeaderMap,
) -> Result<DescriptorPool, Stop> {
    let own = headers.iter().filter(|(name, _)| own.contains_key(name.as_str()));
    let headers = own.map(|(name, value)| (name.clone(), value.clone())).collect();
    let mut asker = Asker { link, dialer, headers, version: 0, files: BTreeMap::new(), bytes: 0 };
    if !asker.ask(Question { file_containing_symbol: service.into(), ..Question::default() }).await? {
        return Err(fatal(format!("grpc.method: the server has no service {service}")).into());
    }
    // Some servers send a file's imports with it, and some wait to be asked.
    let mut pool = DescriptorPool::global();
    while let Some(name) = asker.missing_import(&pool) {
        asker.ask(Question { file_by_filename: name.clone(), ..Question::default() }).await?;
        if !asker.files.contains_key(&name) {
            return Err(fatal(format!("the server's reflection lacks {name}: give the job a descriptor_set")).into());
        }
    }
    pool.add_file_descriptor_protos(asker.files.into_values()).map_err(|error| in_reflection(unreadable(error)))?;
    Ok(pool)
}

struct Asker<'a> {
    link: &'a mut Http2Link,
    dialer: &'a Dialer,
    headers: HeaderMap,
    version: usize,
    files: BTreeMap<String, FileDescriptorProto>,
    bytes: usize,
}

impl Asker<'_> {
    fn missing_import(&self, built_in: &DescriptorPool) -> Option<String> {
        let mut imports = self.files.values().flat_map(|file| &file.dependency);
        imports.find(|name| !self.files.contains_key(*name) && built_in.get_file_by_name(name).is_none()).cloned()
    }

    /// Returns whether the server knows of it.
    async fn ask(&mut self, question: Question) -> Result<bool, Stop> {
        let reply = loop {
            let Some(path) = PATHS.get(self.version).map(|path| PathAndQuery::from_static(path)) else {
                return Err(fatal("the server has no reflection: give the job a descriptor_set").into());
            };
            let call = UnaryCall::new(self.link, self.dialer, path, self.headers.clone(), &question).await?;
            match call.send(self.link).await {
                Err(Stop::Ended(Outcome { status: Some(UNIMPLEMENTED), .. })) => self.version += 1,
                Err(Stop::Ended(Outcome { status: Some(NOT_FOUND), .. })) => return Ok(false),
                Err(Stop::Ended(outcome)) => return Err(in_reflection(outcome).into()),
                reply => break reply?.1,
            }
        };
        self.bytes += reply.len();
        Ok(self.note(&reply).map_err(|why| in_reflection(unreadable(why)))?)
    }

    fn note(&mut self, reply: &[u8]) -> Result<bool, Box<dyn std::error::Error>> {
        let files = match Answer::decode(reply)? {
            Answer { error: Some(Refusal { code: NOT_FOUND, .. }), .. } => return Ok(false),
            Answer { error: Some(refusal), .. } => return Err(refusal.message.into()),
            Answer { files, .. } => files.unwrap_or_default().encoded,
        };
        if self.files.len() + files.len() > FILES_MAX || self.bytes > FILE_BYTES_MAX {
            return Err(format!("its types take more than {FILES_MAX} files or 16 MiB").into());
        }
        for encoded in files {
            let file = FileDescriptorProto::decode(&*encoded)?;
            self.files.insert(file.name().to_owned(), file);
        }
        Ok(true)
    }
}

/// The call itself has not been made, so nothing about it is in doubt.
fn in_reflection(outcome: Outcome) -> Outcome {
    let verdict = match outcome.verdict {
        Verdict::InDoubt | Verdict::TimedOut => Verdict::NotTaken,
        verdict => verdict,
    };
    Outcome { status: outcome.status, ..Outcome::new(verdict, &format!("asking for types: {}", outcome.reply)) }
}
