//! One line of a crontab, as cron reads it.

pub(super) enum Line<'a> {
    Blank,
    Comment(&'a str),
    Variable { name: &'a str, value: &'a str },
    Job(Entry<'a>),
}

pub(super) struct Entry<'a> {
    /// Five fields, or an `@` word.
    pub when: Vec<&'a str>,
    /// The command, after the user in a system file.
    pub rest: &'a str,
}

impl<'a> Line<'a> {
    pub fn read(text: &'a str) -> Self {
        let text = text.trim();
        if text.is_empty() {
            return Self::Blank;
        }
        if text.starts_with('#') {
            return Self::Comment(text.trim_matches('#').trim());
        }
        // Before a job's first `=` come at least two words; before a variable's, only its name.
        if let Some((name, value)) = text.split_once('=')
            && !name.trim().contains(char::is_whitespace)
        {
            return Self::Variable { name: unquoted(name), value: unquoted(value) };
        }
        // cronie's leading `-` only turns logging off.
        let mut rest = text.strip_prefix('-').unwrap_or(text);
        let fields = if rest.starts_with('@') { 1 } else { 5 };
        let when = (0..fields).map(|_| take_word(&mut rest)).filter(|word| !word.is_empty()).collect();
        Self::Job(Entry { when, rest })
    }
}

pub(super) fn take_word<'a>(text: &mut &'a str) -> &'a str {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    *text = rest.trim_start();
    word
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

/// The command and its input. The first bare `%` parts them, and later ones are new lines.
pub(super) fn split_input(text: &str) -> (String, String) {
    let (mut command, mut input) = (String::new(), None::<String>);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let in_command = input.is_none();
        let out = input.as_mut().unwrap_or(&mut command);
        match character {
            '%' if in_command => input = Some(String::new()),
            '%' => out.push('\n'),
            '\\' => match characters.next() {
                Some('%') => out.push('%'),
                Some('\\') if in_command => out.push('\\'),
                next => out.extend(['\\'].into_iter().chain(next)),
            },
            _ => out.push(character),
        }
    }
    let mut input = input.unwrap_or_default();
    if !input.is_empty() && !input.ends_with('\n') {
        input.push('\n');
    }
    (command, input)
}
