//! Addresses within the console.

use url::form_urlencoded::Serializer;

/// Empty values are left out.
pub fn to(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    let query = Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// A page about one job or calendar.
pub fn about(path: &str, namespace: &str, name: &str) -> String {
    to(path, &[("namespace", namespace), ("name", name)])
}

pub fn job(namespace: &str, name: &str) -> String {
    about("/job", namespace, name)
}

pub fn run(id: &str) -> String {
    to("/run", &[("id", id)])
}

/// `address` with another value for one field of its query.
pub fn with(address: &str, name: &str, value: &str) -> String {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let pairs: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).filter(|(key, _)| key != name).collect();
    let pairs: Vec<_> = pairs.iter().map(|(key, value)| (&**key, &**value)).chain([(name, value)]).collect();
    to(path, &pairs)
}

/// Where a request asks to be sent next, unless that would leave the console.
pub fn local(asked: &str) -> &str {
    // Browsers read a backslash as a slash, and drop tabs.
    let is_plain = asked.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && asked.starts_with('/') && !asked.starts_with("//") { asked } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_address_cannot_leave_the_console() {
        assert_eq!(local("/job?name=a%2Fb"), "/job?name=a%2Fb");
        for address in ["", "https://a.test/", "//a.test", "/\\a.test", "/\t/a.test", "/\r\nx: y"] {
            assert_eq!(local(address), "/");
        }
    }

    #[test]
    fn any_name_stays_in_its_field() {
        assert_eq!(job("a&b", "../#?"), "/job?namespace=a%26b&name=..%2F%23%3F");
        assert_eq!(with("/jobs?page=1&search=a%26b", "page", "2"), "/jobs?search=a%26b&page=2");
    }
}
