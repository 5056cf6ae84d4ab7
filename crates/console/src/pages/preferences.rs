//! Language, theme and time zone, which the browser keeps.

use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use tickring_api::Error;
use tickring_schedule::parse_zone;

use crate::cookies::{LANGUAGE, THEME, ZONE};
use crate::visit::{Answer, Fields};
use crate::{Console, links};

pub async fn save(State(console): State<Console>, fields: Fields) -> Answer {
    parse_zone(fields.get("zone")).map_err(Error::from)?;
    let mut response = Redirect::to(links::local(fields.get("back"))).into_response();
    for (name, cookie) in [("language", LANGUAGE), ("theme", THEME), ("zone", ZONE)] {
        if let Some(value) = fields.all(name).next() {
            console.cookies.write(&mut response, cookie, value);
        }
    }
    Ok(response)
}
