//! YAML, and so JSON, as a tree that keeps each value's line and its text as it was typed.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError};

use super::Fault;

const DEPTH_MAX: u8 = 136;
/// Bounds the sum of the weights that a file's aliases stand for.
const ALIASED_MAX: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub line: u32,
    /// About its size in bytes, with aliases written out.
    pub weight: u32,
    depth: u8,
    pub value: Value<'a>,
}

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    /// Without quotes, so that it may be a number or a boolean where one is wanted.
    Plain(Cow<'a, str>),
    Quoted(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    Map(Rc<[Entry<'a>]>),
}

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub key: Cow<'a, str>,
    pub line: u32,
    pub node: Node<'a>,
}

impl<'a> Node<'a> {
    fn parent<'n>(line: u32, children: impl Iterator<Item = (usize, &'n Node<'n>)>) -> Self {
        let mut parent = Self { line, weight: 1, depth: 1, value: Value::Null };
        for (key_length, child) in children {
            parent.weight = parent.weight.saturating_add(child.weight).saturating_add(key_length as u32);
            parent.depth = parent.depth.max(child.depth.saturating_add(1));
        }
        parent
    }

    fn list(line: u32, items: Vec<Node<'a>>) -> Self {
        let parent = Self::parent(line, items.iter().map(|item| (0, item)));
        Self { value: Value::List(items.into()), ..parent }
    }

    pub fn map(line: u32, entries: Vec<Entry<'a>>) -> Self {
        let parent = Self::parent(line, entries.iter().map(|entry| (entry.key.len(), &entry.node)));
        Self { value: Value::Map(entries.into()), ..parent }
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// The line of a field such as `triggers[1].cron`, or of as much of that path as there is.
    pub fn line_of(&self, path: &str) -> u32 {
        let (mut node, mut line) = (self, self.line);
        for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let next = match &node.value {
                Value::List(items) => {
                    step.parse().ok().and_then(|at: usize| items.get(at)).map(|item| (item, item.line))
                }
                _ => node.entries().iter().find(|entry| entry.key == step).map(|entry| (&entry.node, entry.line)),
            };
            let Some(next) = next else { break };
            (node, line) = next;
        }
        line
    }
}

/// A list or map whose end has not been read.
struct Open<'a> {
    line: u32,
    anchor: usize,
    is_map: bool,
    children: Vec<Node<'a>>,
}

/// The documents in `text`, leaving out empty ones.
pub fn parse(text: &str) -> Result<Vec<Node<'_>>, Fault> {
    let mut options = Options::default();
    options.emit_comments = false;
    let (mut documents, mut open, mut aliased) = (Vec::new(), Vec::<Open>::new(), 0);
    let mut anchors = FxHashMap::<usize, Node>::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| syntax_fault(text, &error))?;
        let line = span.start.line() as u32;
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if let Some(tag) = tag.as_ref().filter(|tag| tag.is_custom()) {
                    return Err(Fault::new(line, format!("{} is a YAML tag; put the text in quotes", tag.original())));
                }
                let is_plain = matches!(style, ScalarStyle::Plain { .. })
                    && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let is_key = open.last().is_some_and(|open| open.is_map && open.children.len() % 2 == 0);
                let weight = value.len() as u32 + 1;
                let value = match &*value {
                    _ if !is_plain => Value::Quoted(value),
                    "" | "~" | "null" | "Null" | "NULL" if !is_key => Value::Null,
                    _ => Value::Plain(value),
                };
                (Node { line, weight, depth: 0, value }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node =
                    anchors.get(&anchor_id).ok_or_else(|| Fault::new(line, "an alias is inside its own anchor"))?;
                aliased += u64::from(node.weight);
                if aliased > ALIASED_MAX {
                    return Err(Fault::new(line, "the aliases so far stand for more than the limit of 256 MiB"));
                }
                (node.clone(), 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Open { line, anchor: anchor_id, is_map, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { line, anchor, is_map, children }) = open.pop() else { continue };
                (if is_map { Node::map(line, pair_up(children)?) } else { Node::list(line, children) }, anchor)
            }
            _ => continue,
        };
        if node.depth > DEPTH_MAX {
            return Err(Fault::new(node.line, format!("values are nested deeper than the limit of {DEPTH_MAX}")));
        }
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}

/// The parser's words, after the likely cause where that is one that they do not name.
fn syntax_fault(text: &str, error: &ScanError) -> Fault {
    let line = error.marker().line();
    let nearby = || text.lines().take(line).skip(line.saturating_sub(2));
    let cause = match text.chars().nth(error.marker().index()) {
        // Nearly always a cron expression.
        Some(first @ ('*' | '@')) => format!("a value that starts with {first} must be in quotes"),
        _ if nearby().any(|line| line.contains(['\u{a0}', '\u{3000}', '：'])) => {
            "a no-break or full-width space or colon, here or just above, may need to be a plain one".into()
        }
        _ if nearby().any(|line| line.trim_start().starts_with("//")) => "a comment starts with #, not //".into(),
        _ => return Fault::new(line as u32, error.info()),
    };
    Fault::new(line as u32, format!("{cause} ({})", error.info()))
}

/// Makes entries of alternate keys and values, and takes in the maps that `<<` names.
fn pair_up(children: Vec<Node<'_>>) -> Result<Vec<Entry<'_>>, Fault> {
    let (mut entries, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(node)) = (children.next(), children.next()) {
        match (key.value, &node.value) {
            (Value::Plain(text), Value::List(maps)) if text == "<<" => merged.extend(maps.iter().cloned()),
            (Value::Plain(text), _) if text == "<<" => merged.push(node),
            (Value::Plain(text) | Value::Quoted(text), _) => entries.push(Entry { key: text, line: key.line, node }),
            _ => return Err(Fault::new(key.line, "a key must be text; put a value that starts with { or [ in quotes")),
        }
    }
    if !merged.is_empty() {
        let mut keys: FxHashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
        for map in merged {
            let Value::Map(more) = map.value else {
                return Err(Fault::new(map.line, "<< takes a map, or a list of them"));
            };
            entries.extend(more.iter().filter(|entry| keys.insert(entry.key.clone())).cloned());
        }
    }
    Ok(entries)
}
