//! What may name a job, a namespace, and the things that jobs refer to.

use crate::invalid::{Invalid, quoted, refuse};

pub const DEFAULT_NAMESPACE: &str = "default";
pub const NAME_CHARS_MAX: usize = 200;

/// Any text that every database can hold.
pub fn check_name(field: &str, name: &str) -> Result<(), Invalid> {
    if name.trim().is_empty() {
        return refuse(field, "a name is required");
    }
    if name.len() > NAME_CHARS_MAX && name.chars().nth(NAME_CHARS_MAX).is_some() {
        return refuse(field, format!("{} is longer than the limit of {NAME_CHARS_MAX} characters", quoted(name)));
    }
    check_no_nul(field, name)
}

pub fn check_namespace(namespace: &str) -> Result<(), Invalid> {
    check_name("namespace", namespace)?;
    if namespace.contains(|c: char| c == '/' || c.is_control()) {
        return refuse("namespace", format!("{} may not hold a slash or a control character", quoted(namespace)));
    }
    Ok(())
}

pub fn check_no_nul(field: &str, text: &str) -> Result<(), Invalid> {
    if text.contains('\0') { refuse(field, format!("{} holds a NUL character", quoted(text))) } else { Ok(()) }
}

pub fn check_names(field: &str, names: &[String]) -> Result<(), Invalid> {
    let check = |(at, name): (usize, &String)| check_name("", name).map_err(|e| e.under(&format!("{field}[{at}]")));
    names.iter().enumerate().try_for_each(check)
}

/// Of a map that the command line writes as `KEY=VALUE`.
pub fn check_keys<'a>(field: &str, keys: impl IntoIterator<Item = &'a String>) -> Result<(), Invalid> {
    for key in keys {
        check_name(field, key)?;
        if key.contains('=') {
            return refuse(field, format!("the key {} may not hold an equals sign", quoted(key)));
        }
    }
    Ok(())
}

/// Fills in the default namespace.
pub fn check_identity(namespace: &mut String, name: &str) -> Result<(), Invalid> {
    if namespace.is_empty() {
        DEFAULT_NAMESPACE.clone_into(namespace);
    }
    check_name("name", name)?;
    check_namespace(namespace)
}
