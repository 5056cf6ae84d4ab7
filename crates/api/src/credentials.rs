//! Hides the credentials that were written into a definition, in place of being kept as secrets.

use std::collections::BTreeMap;

use tickring_proto::{AlertSpec, JobSpec, TlsSpec};

pub(crate) const HIDDEN: &str = "[hidden]";

/// Any other header may be a credential, whatever it is called.
const HARMLESS_HEADERS: [&str; 6] =
    ["accept", "accept-encoding", "accept-language", "content-type", "host", "user-agent"];
const CREDENTIAL_WORDS: [&str; 8] = ["auth", "credential", "dsn", "key", "pass", "pwd", "secret", "token"];

pub(crate) fn hide_in_job(job: &mut JobSpec) {
    each_text(job, &mut |text, hide| hide(text));
}

pub(crate) fn hide_in_alert(alert: &mut AlertSpec) {
    hide_webhook(&mut alert.webhook);
}

/// Whether it came from a viewer's copy, and would overwrite a credential with the mark that hid it.
pub(crate) fn has_hidden(job: &mut JobSpec) -> bool {
    let mut found = false;
    each_text(job, &mut |text, _| found |= text.contains(HIDDEN));
    found
}

type Visit<'a> = &'a mut dyn FnMut(&mut String, fn(&mut String));

fn each_text(job: &mut JobSpec, visit: Visit) {
    if let Some(http) = &mut job.http {
        let urls = http.urls.iter_mut().chain(http.by_datacenter.values_mut());
        urls.chain([&mut http.url]).for_each(|url| visit(url, hide_in_url));
        visit(&mut http.signing_key, hide_literal);
        each_credential(&mut http.headers, http.tls.as_mut(), visit);
    }
    if let Some(grpc) = &mut job.grpc {
        each_credential(&mut grpc.metadata, grpc.tls.as_mut(), visit);
    }
    if let Some(dubbo) = &mut job.dubbo {
        each_credential(&mut dubbo.attachments, None, visit);
    }
    for (name, value) in &mut job.env {
        let name = name.to_ascii_lowercase();
        visit(value, if CREDENTIAL_WORDS.iter().any(|word| name.contains(word)) { hide_literal } else { hide_user });
    }
}

fn each_credential(headers: &mut BTreeMap<String, String>, tls: Option<&mut TlsSpec>, visit: Visit) {
    let is_harmless = |name: &str| HARMLESS_HEADERS.iter().any(|harmless| harmless.eq_ignore_ascii_case(name));
    let values = headers.iter_mut().filter(|(name, _)| !is_harmless(name)).map(|(_, value)| value);
    values.chain(tls.map(|tls| &mut tls.key)).for_each(|value| visit(value, hide_literal));
}

/// Leaves what is only a placeholder, perhaps after a scheme: `Bearer ${secret.BILLING}`.
fn hide_literal(text: &mut String) {
    let value = ["Bearer ", "Basic ", "Token "].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
    let is_placeholder = value.starts_with("${") && value.find('}') == Some(value.len() - 1);
    if !value.is_empty() && !is_placeholder {
        HIDDEN.clone_into(text);
    }
}

/// The start of a URL's authority, and its end.
fn authority(url: &str) -> Option<(usize, usize)> {
    let start = url.find("://")? + 3;
    Some((start, url[start..].find(['/', '?', '#']).map_or(url.len(), |length| start + length)))
}

fn hide_user(url: &mut String) {
    let Some((start, end)) = authority(url) else { return };
    let Some(length) = url[start..end].rfind('@') else { return };
    let user = &url[start..start + length];
    // A name with no password is often a token.
    let (kept, credential) = user.split_at(user.find(':').map_or(0, |colon| colon + 1));
    let mut credential = credential.to_owned();
    hide_literal(&mut credential);
    url.replace_range(start + kept.len()..start + length, &credential);
}

fn hide_in_url(url: &mut String) {
    hide_user(url);
    let Some((place, query)) = url.split_once('?') else { return };
    let hidden = |pair: &str| {
        let (name, value) = pair.split_at(pair.find('=').map_or(0, |equals| equals + 1));
        let mut value = value.to_owned();
        hide_literal(&mut value);
        format!("{name}{value}")
    };
    *url = format!("{place}?{}", query.split('&').map(hidden).collect::<Vec<_>>().join("&"));
}

/// A chat service's webhook has its credential in the path.
fn hide_webhook(url: &mut String) {
    hide_user(url);
    match authority(url) {
        Some((_, end)) if url.len() > end + 1 => url.replace_range(end.., &format!("/{HIDDEN}")),
        Some(_) => {}
        None => hide_literal(url),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(hide: fn(&mut String), text: &str, shown: &str) {
        let mut text = text.to_owned();
        hide(&mut text);
        assert_eq!(text, shown);
    }

    #[test]
    fn literals_are_hidden_and_placeholders_stay() {
        check(hide_literal, "Bearer abc", "[hidden]");
        check(hide_literal, "Bearer ${secret.A}", "Bearer ${secret.A}");
        check(hide_literal, "${param.user}:hunter2:${param.x}", "[hidden]");
        check(
            hide_in_url,
            "https://ann:p@ss@h/a@b?k=v&day=${scheduled_date}",
            "https://ann:[hidden]@h/a@b?k=[hidden]&day=${scheduled_date}",
        );
        check(hide_in_url, "https://t0ken@h?bare", "https://[hidden]@h?[hidden]");
        check(hide_in_url, "https://h/plain", "https://h/plain");
        check(hide_webhook, "https://chat.example/T1/B2/xyz", "https://chat.example/[hidden]");
        check(hide_webhook, "${secret.HOOK}", "${secret.HOOK}");
    }
}
