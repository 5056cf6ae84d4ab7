//! The groups as a ring: who holds each one, each node's share, and each datacenter's.

use askama::Template;
use askama::filters::HtmlSafe;
use tickring_model::Group;
use tickring_proto::Node;

use crate::page::Page;

/// As many as the style sheet has.
const HUES: usize = 8;
/// In groups, between one share and the next.
const GAP: u32 = 4;

struct Arc {
    class: String,
    radius: u32,
    /// Lengths in groups, drawn and not drawn by turns.
    dashes: String,
    tooltip: String,
}

struct Label {
    text: String,
    x: i32,
    y: i32,
}

#[derive(Template)]
#[template(path = "parts/ring.html")]
pub struct Ring<'a> {
    page: &'a Page,
    arcs: Vec<Arc>,
    labels: Vec<Label>,
    held: u32,
}

impl HtmlSafe for Ring<'_> {}

impl<'a> Ring<'a> {
    /// `nodes` are in order of datacenter.
    pub fn new(page: &'a Page, nodes: &[Node]) -> Self {
        let (mut arcs, mut labels, mut held, mut index) = (Vec::new(), Vec::new(), 0, 0);
        for members in nodes.chunk_by(|a, b| a.datacenter == b.datacenter) {
            let start = held;
            for node in members {
                let (hue, tooltip) =
                    (Self::hue(&index), format!("{}: {}", node.name, page.fill("{} groups", node.groups)));
                let (class, dashes) = (format!("groups {hue}"), scattered(&node.held));
                arcs.push(Arc { class, radius: 146, dashes, tooltip: tooltip.clone() });
                arcs.push(Arc {
                    class: format!("share {hue}"),
                    radius: 126,
                    dashes: share(held, node.groups),
                    tooltip,
                });
                (held, index) = (held + node.groups, index + 1);
            }
            if held > start {
                let text = members[0].datacenter.clone();
                let dashes = share(start, held - start);
                arcs.push(Arc { class: "datacenter".into(), radius: 106, dashes, tooltip: text.clone() });
                let angle = f64::from(start + held) / Group::COUNT as f64 * std::f64::consts::PI;
                labels.push(Label { text, x: (76.0 * angle.sin()) as i32, y: (-84.0 * angle.cos()) as i32 });
            }
        }
        Self { page, arcs, labels, held }
    }

    /// The class that colours the node at this place.
    pub fn hue(index: &usize) -> String {
        format!("hue-{}", index % HUES)
    }
}

fn share(start: u32, length: u32) -> String {
    let gap = if length as usize >= Group::COUNT { 0 } else { GAP };
    format!("0 {} {} {}", start + gap / 2, length.saturating_sub(gap), Group::COUNT)
}

fn scattered(held: &[u32]) -> String {
    let (mut dashes, mut reached) = (String::from("0"), 0);
    for row in held.chunk_by(|a, b| a + 1 == *b) {
        dashes += &format!(" {} {}", row[0].saturating_sub(reached), row.len());
        reached = row[0] + row.len() as u32;
    }
    format!("{dashes} {}", Group::COUNT)
}
