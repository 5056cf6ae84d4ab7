//! Jobs and what they wait for, in columns from left to right.

use askama::Template;
use askama::filters::HtmlSafe;

const WIDTH: usize = 176;
const HEIGHT: usize = 52;
const COLUMN: usize = WIDTH + 56;
const ROW: usize = HEIGHT + 16;
/// In the widths of Latin letters.
const LABEL_WIDTH_MAX: usize = 21;

pub struct Vertex {
    pub name: String,
    pub link: String,
    pub state: String,
    pub tone: &'static str,
    /// It runs when these have succeeded.
    pub after: Vec<String>,
    /// It runs only if one of these has.
    pub watches: Vec<String>,
}

struct Placed {
    vertex: Vertex,
    x: usize,
    y: usize,
}

struct Edge {
    path: String,
    is_condition: bool,
}

#[derive(Template)]
#[template(path = "parts/graph.html")]
pub struct Graph {
    /// The first is the one that the page is about.
    boxes: Vec<Placed>,
    edges: Vec<Edge>,
    width: usize,
    height: usize,
}

impl HtmlSafe for Graph {}

impl Graph {
    pub fn new(vertices: Vec<Vertex>) -> Self {
        let index_of = |name: &String| vertices.iter().position(|vertex| vertex.name == *name);
        let mut links = Vec::new();
        for (to, vertex) in vertices.iter().enumerate() {
            for (parents, is_condition) in [(&vertex.after, false), (&vertex.watches, true)] {
                links.extend(parents.iter().filter_map(index_of).map(|from| (from, to, is_condition)));
            }
        }
        let columns = columns(vertices.len(), &links);
        let size_of = |column: usize| columns.iter().filter(|other| **other == column).count();
        let rows = columns.iter().map(|column| size_of(*column)).max().unwrap_or(1);
        let place = |(index, vertex): (usize, Vertex)| {
            let column = columns[index];
            let row = columns[..index].iter().filter(|other| **other == column).count();
            Placed { vertex, x: column * COLUMN, y: row * ROW + (rows - size_of(column)) * ROW / 2 }
        };
        let boxes: Vec<_> = vertices.into_iter().enumerate().map(place).collect();
        let edge = |(from, to, is_condition): (usize, usize, bool)| {
            let (x1, y1) = (boxes[from].x + WIDTH, boxes[from].y + HEIGHT / 2);
            let (x2, y2) = (boxes[to].x as isize - 2, boxes[to].y + HEIGHT / 2);
            Edge { path: format!("M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}", x1 + 28, x2 - 28), is_condition }
        };
        let edges = links.into_iter().map(edge).collect();
        let width = columns.iter().max().unwrap_or(&0) * COLUMN + WIDTH;
        Self { boxes, edges, width, height: (rows - 1) * ROW + HEIGHT }
    }
}

/// Each goes to the right of its parents. Conditions may form a cycle, so there is a last round.
fn columns(count: usize, links: &[(usize, usize, bool)]) -> Vec<usize> {
    let mut columns = vec![0; count];
    for _ in 0..count {
        links.iter().for_each(|(from, to, _)| columns[*to] = columns[*to].max(columns[*from] + 1));
    }
    let mut used = columns.clone();
    used.sort_unstable();
    used.dedup();
    columns.iter().map(|column| used.partition_point(|other| other < column)).collect()
}

impl Vertex {
    fn label(&self) -> String {
        let mut width = 0;
        let fits = |letter: &char| {
            width += if letter.is_ascii() { 1 } else { 2 };
            width <= LABEL_WIDTH_MAX
        };
        let shown: String = self.name.chars().take_while(fits).collect();
        if shown.len() < self.name.len() { shown + "…" } else { shown }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_right_of_all_its_parents_and_a_cycle_ends() {
        assert_eq!(columns(4, &[(2, 0, false), (1, 2, false), (1, 0, false), (3, 0, true)]), [2, 0, 1, 0]);
        assert_eq!(columns(2, &[(0, 1, true), (1, 0, true)]), [1, 0]);
    }
}
