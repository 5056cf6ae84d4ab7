//! English is written in place, and is the key to its translation in `locales/`.

use std::collections::HashMap;
use std::sync::LazyLock;

static CHINESE: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    include_str!("../locales/zh-Hans.txt").lines().filter_map(|line| line.split_once(" => ")).collect()
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    English,
    Chinese,
}

impl Language {
    /// The first that it has of those in an `Accept-Language` header, which browsers list in order of preference.
    pub fn first_of(tags: &str) -> Option<Self> {
        tags.split(',').find_map(|tag| match tag.trim().split(['-', ';']).next()? {
            "en" => Some(Self::English),
            "zh" => Some(Self::Chinese),
            _ => None,
        })
    }

    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-Hans",
        }
    }

    pub fn translate(self, english: &str) -> &str {
        match self {
            Self::English => english,
            Self::Chinese => CHINESE.get(english).copied().unwrap_or(english),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;
    use crate::editing::{CALENDAR_FIELDS, JOB_FIELDS};

    fn read_all(folder: &Path) -> String {
        let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| if path.is_dir() { read_all(&path) } else { std::fs::read_to_string(path).unwrap() }).collect()
    }

    #[test]
    fn every_text_has_a_translation_with_the_same_blanks() {
        let source = ["src", "templates"].map(|folder| read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)));
        let source = source.concat();
        let calls =
            ["t", "fill"].into_iter().flat_map(|name| source.split(&format!(".{name}(")).skip(1).collect::<Vec<_>>());
        let written = calls.filter_map(|rest| rest.trim_start().strip_prefix('"')?.split('"').next());
        let of_fields = JOB_FIELDS.iter().chain(CALENDAR_FIELDS).flat_map(|field| [field.label, field.hint]);
        let texts: BTreeSet<_> = written.chain(of_fields).filter(|text| !text.is_empty()).collect();
        assert!(texts.len() > 200);
        let is_translated = |text: &&str| CHINESE.get(text).is_some_and(|it| it.contains("{}") == text.contains("{}"));
        assert_eq!(texts.into_iter().filter(|text| !is_translated(text)).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn the_browser_s_first_known_language_wins() {
        assert_eq!(Language::first_of("fr-FR, zh-CN;q=0.9, en;q=0.8").map(Language::tag), Some("zh-Hans"));
        assert!(Language::first_of("de").is_none());
    }
}
