//! An XML document as a tree that remembers its lines. No DTD or outside entity is ever read.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

const DEPTH_MAX: usize = 32;

#[derive(Default)]
pub(super) struct Element {
    /// Without any namespace prefix.
    pub name: String,
    pub line: usize,
    pub children: Vec<Element>,
    text: String,
}

impl Element {
    /// The root element.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut current, mut parents) = (Self::default(), Vec::<Self>::new());
        let (mut line, mut counted) = (1, 0);
        loop {
            let position = (reader.buffer_position() as usize).min(text.len());
            line += text.as_bytes()[counted..position].iter().filter(|byte| **byte == b'\n').count();
            counted = position;
            match reader.read_event().map_err(|error| format!("line {line}: {error}"))? {
                Event::Start(_) if parents.len() == DEPTH_MAX => {
                    return Err(format!("line {line}: elements are nested more than {DEPTH_MAX} deep"));
                }
                Event::Start(start) => {
                    let name = start.local_name().into_inner().to_owned();
                    parents.push(std::mem::replace(&mut current, Self { name, line, ..Self::default() }));
                }
                Event::End(_) => {
                    let child = std::mem::replace(&mut current, parents.pop().unwrap_or_default());
                    current.children.push(child);
                }
                Event::Text(text) => current.text += &text.xml10_content(),
                Event::CData(text) => current.text += &text.xml10_content(),
                Event::GeneralRef(name) => {
                    let entity = format!("&{};", &*name);
                    current.text += &unescape(&entity).map_err(|_| format!("line {line}: {entity} is not known"))?;
                }
                Event::Eof if parents.is_empty() => break,
                Event::Eof => return Err(format!("line {}: <{}> is never closed", current.line, current.name)),
                _ => {}
            }
        }
        match <[Self; 1]>::try_from(current.children) {
            Ok([root]) => Ok(root),
            Err(roots) => Err(format!("an XML file has one root element, and this has {}", roots.len())),
        }
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The trimmed text of a child, unless it is missing or blank.
    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).map(|child| child.text.trim()).find(|text| !text.is_empty())
    }
}
