//! Drawings. Each works out its geometry here, and its template writes SVG that the style sheet colours.

mod bars;
mod graph;
mod month;
mod ring;

pub use bars::{Bar, Bars};
pub use graph::{Graph, Vertex};
pub use month::Month;
pub use ring::Ring;
