//! A definition while it is being edited. What the form does not show, or was not changed, is kept as it was.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tickring_api::Error;
use tickring_schedule::parse_weekday;

use super::{Field, Kind, TARGETS, TIMINGS};
use crate::page::Page;
use crate::visit::Fields;

pub struct Form<'a> {
    page: &'a Page,
    fields: &'static [Field],
    /// The definition that it was opened with.
    pub base: Value,
    texts: BTreeMap<&'static str, String>,
    pub timing: String,
    pub target: String,
    /// By the path of a field, or by "" for those that belong to none.
    pub problems: BTreeMap<&'static str, String>,
    /// It is about something that exists, so its name cannot change.
    pub is_named: bool,
}

impl<'a> Form<'a> {
    pub fn of(page: &'a Page, fields: &'static [Field], definition: &impl Serialize) -> Self {
        let base = serde_json::to_value(definition).unwrap_or_default();
        let mode = |modes: &[(&str, &str)], default: &str| {
            modes.iter().map(|(mode, _)| *mode).find(|mode| !base[mode].is_null()).unwrap_or(default).to_owned()
        };
        let (timing, target) = (mode(TIMINGS, "manual"), mode(TARGETS, "http"));
        let texts = fields.iter().map(|field| (field.path, field.show(&base))).collect();
        Self { page, fields, base, texts, timing, target, problems: BTreeMap::new(), is_named: false }
    }

    pub fn posted<T>(page: &'a Page, fields: &'static [Field], posted: &Fields) -> Self
    where
        T: Serialize + DeserializeOwned + Default,
    {
        let base: T = serde_json::from_str(posted.get("base")).unwrap_or_default();
        let text = |field: &Field| posted.all(&input_name(field)).collect::<Vec<_>>().join(", ").replace("\r\n", "\n");
        let texts = fields.iter().map(|field| (field.path, text(field))).collect();
        Self { texts, timing: posted.text("timing"), target: posted.text("target"), ..Self::of(page, fields, &base) }
    }

    /// With `is_strict`, what is required must be there. Each fault is noted beside its field, and left out.
    pub fn read<T: DeserializeOwned + Default>(&mut self, is_strict: bool) -> T {
        let mut definition = self.base.clone();
        for field in self.fields {
            let text = &self.texts[field.path];
            let fault = match field.read(text) {
                _ if !self.is_active(field) => {
                    put(&mut definition, field.root(), Value::Null);
                    continue;
                }
                Ok(Value::Null) if is_strict && field.is_required => self.page.t("This is required.").to_owned(),
                _ if self.is_untouched(field) => continue,
                Ok(value) => {
                    let before = definition.clone();
                    put(&mut definition, field.path, value);
                    let Err(error) = T::deserialize(&definition) else { continue };
                    definition = before;
                    error.to_string()
                }
                Err(fault) => self.page.t(fault).to_owned(),
            };
            self.problems.insert(field.path, fault);
        }
        T::deserialize(&definition).unwrap_or_default()
    }

    /// Puts each of the service's complaints beside its field.
    pub fn note_refusal(&mut self, error: Error) {
        if error.problems.is_empty() {
            self.note("", error.message);
        }
        error.problems.into_iter().for_each(|problem| self.note(&problem.field, problem.message));
    }

    pub fn note(&mut self, path: &str, message: String) {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let shown = |field: &&Field| self.is_active(field) && field.kind != Kind::Kept;
        let found =
            self.fields.iter().filter(shown).find(|field| is_within(path, field.path) || is_within(field.path, path));
        let (place, message) = match found {
            Some(field) => (field.path, message),
            None if path.is_empty() => ("", message),
            None => ("", format!("{path}: {message}")),
        };
        self.problems.entry(place).or_insert(message);
    }

    pub fn problem(&self, path: &str) -> &str {
        self.problems.get(path).map_or("", String::as_str)
    }

    pub fn inputs(&self, section: &str) -> Vec<Input<'_>> {
        let fields = self.fields.iter().filter(|field| field.section == section);
        fields.map(|field| Input { page: self.page, form: self, field, text: &self.texts[field.path] }).collect()
    }

    /// Whether a section that starts folded has something to show.
    pub fn uses(&self, section: &str) -> bool {
        self.inputs(section).iter().any(|input| !input.text.is_empty() || self.problems.contains_key(input.field.path))
    }

    fn is_active(&self, field: &Field) -> bool {
        let is_chosen = |mode: &str| mode == self.timing || mode == self.target;
        field.modes.is_empty() || field.modes.split(' ').any(is_chosen)
    }

    /// A browser drops the line breaks from a field of one line.
    fn is_untouched(&self, field: &Field) -> bool {
        let (shown, text) = (field.show(&self.base), &self.texts[field.path]);
        *text == shown.replace("\r\n", "\n") || field.kind == Kind::Text && *text == shown.replace(['\r', '\n'], "")
    }
}

/// Null removes the field, and its parent if that leaves it empty.
fn put(definition: &mut Value, path: &str, value: Value) {
    let Some(map) = definition.as_object_mut() else { return };
    match path.split_once('.') {
        None if value.is_null() => drop(map.shift_remove(path)),
        None => drop(map.insert(path.into(), value)),
        Some((root, rest)) => {
            let inner = map.entry(root).or_insert_with(|| Value::Object(Default::default()));
            put(inner, rest, value);
            if inner.as_object().is_some_and(|inner| inner.is_empty()) {
                map.shift_remove(root);
            }
        }
    }
}

/// Apart from the query's `name` and `namespace`, which say what is being edited.
fn input_name(field: &Field) -> String {
    format!("field.{}", field.path)
}

#[derive(Template)]
#[template(path = "parts/input.html")]
pub struct Input<'a> {
    page: &'a Page,
    form: &'a Form<'a>,
    field: &'static Field,
    text: &'a str,
}

impl HtmlSafe for Input<'_> {}

impl Input<'_> {
    fn name(&self) -> String {
        input_name(self.field)
    }

    fn is_fixed(&self) -> bool {
        self.form.is_named && ["name", "namespace"].contains(&self.field.path)
    }

    /// Those on offer, and the one that the definition has if it is spelled another way.
    fn choices(&self) -> Vec<&str> {
        let Kind::Choice(offered) = self.field.kind else { return Vec::new() };
        let own = Some(self.text).filter(|text| !text.is_empty() && !offered.contains(text));
        offered.iter().copied().chain(own).collect()
    }

    fn is_chosen(&self, choice: &str) -> bool {
        self.text == choice
    }

    /// A range such as `mon-fri` stays text.
    fn has_weekday_boxes(&self) -> bool {
        let are_single = self.text.split_terminator(',').all(|day| parse_weekday("", day).is_ok());
        self.field.kind == Kind::Weekdays && are_single
    }

    fn has_weekday(&self, day: &str) -> bool {
        self.text.split(',').any(|given| parse_weekday("", given).ok() == parse_weekday("", day).ok())
    }

    fn has_lines(&self) -> bool {
        matches!(self.field.kind, Kind::Code | Kind::Body | Kind::Lines | Kind::Pairs(_))
    }
}
