//! A digest as the body that each chat service expects.

use std::time::Duration;

use serde_json::{Value, json};
use tickring_model::template::{Landing, Placeholder, render};
use tickring_proto::AlertSpec;

use super::digest::Digest;
use crate::shared::Shared;

const PATIENCE: Duration = Duration::from_secs(10);
const WECOM_BYTES_MAX: usize = 2_048;

fn body(format: &str, digest: &Digest, node: &str) -> Value {
    let text = digest.text(node);
    // A job's name or reply must not become a link or call everyone in the channel.
    let inert = || text.replace('<', "‹").replace('>', "›");
    match format {
        "slack" => {
            json!({"text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false})
        }
        "dingtalk" => json!({"msgtype": "text", "text": {"content": text}}),
        "wecom" => {
            let text = inert();
            json!({"msgtype": "text", "text": {"content": text[..text.floor_char_boundary(WECOM_BYTES_MAX)]}})
        }
        "feishu" => json!({"msg_type": "text", "content": {"text": inert()}}),
        _ => {
            let mut body = json!(digest);
            (body["node"], body["text"]) = (node.into(), text.into());
            body
        }
    }
}

pub async fn send(node: &Shared, alert: &AlertSpec, namespace: &str, digest: &Digest) -> Result<(), String> {
    let secret = |placeholder: Placeholder| match placeholder {
        Placeholder::Secret(name) => node.secret(namespace, name),
        _ => None,
    };
    let url = render(&alert.webhook, Landing::Address, secret).map_err(|error| error.to_string())?;
    let parsed = url::Url::parse(&url).map_err(|error| format!("the webhook's URL: {error}"))?;
    let (host, port) = (parsed.host_str().unwrap_or_default(), parsed.port_or_known_default().unwrap_or_default());
    if node.allowed_hosts(namespace).is_some_and(|allowed| !tickring_model::host_is_allowed(&allowed, host, port)) {
        return Err(format!("namespace {namespace} may not call the webhook's host"));
    }
    let format = alert.format.to_ascii_lowercase();
    let request = http::Request::post(&*url).header("content-type", "application/json");
    let reply = node.fetch(request, body(&format, digest, &node.settings.name).to_string().into(), PATIENCE).await?;
    // These answer 200 whatever happens, with the outcome in the body.
    let code = match &*format {
        "dingtalk" | "wecom" => "errcode",
        "feishu" => "code",
        _ => return Ok(()),
    };
    match serde_json::from_slice::<Value>(&reply).ok().and_then(|reply| reply[code].as_i64()) {
        None | Some(0) => Ok(()),
        Some(number) => Err(format!("{format} answered with error {number}")),
    }
}
