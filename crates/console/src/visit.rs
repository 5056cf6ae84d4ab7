//! A request as a page's handler sees it, and the answers that it can give.

use askama::Template;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::response::{Html, IntoResponse, Redirect, Response};
use tickring_api::{Caller, Error, Refusal, Service};
use url::form_urlencoded;

use crate::Console;
use crate::cookies::{Cookies, NOTICE};
use crate::page::Page;

/// Percent-encoded, it still fits in a cookie.
const NOTICE_BYTES_MAX: usize = 1_000;

pub type Answer = Result<Response, Failure>;

/// The guard turns it into a page.
pub struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0.refusal.http_status(), axum::Extension(self.0)).into_response()
    }
}

pub fn render(template: &impl Template) -> Answer {
    Ok(Html(template.render().map_err(|error| Refusal::Internal.because(error))?).into_response())
}

/// Those of the query, and then those of a posted form.
#[derive(Default)]
pub struct Fields(pub Vec<(String, String)>);

impl Fields {
    /// Empty if there is none.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    pub fn text(&self, name: &str) -> String {
        self.get(name).to_owned()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let query = request.uri().query().unwrap_or_default().to_owned();
        let body = Bytes::from_request(request, state).await.map_err(|error| Refusal::TooLarge.because(error))?;
        Ok(Self(form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(&body)).map(owned).collect()))
    }
}

fn owned((name, value): (impl Into<String>, impl Into<String>)) -> (String, String) {
    (name.into(), value.into())
}

/// A request by someone who is signed in.
pub struct Visit {
    pub service: Service,
    pub caller: Caller,
    pub page: Page,
    pub fields: Fields,
    cookies: Cookies,
}

impl FromRequest<Console> for Visit {
    type Rejection = Failure;

    async fn from_request(mut request: Request, console: &Console) -> Result<Self, Failure> {
        let page = request.extensions_mut().remove::<Page>();
        let signed_in = page.and_then(|page| Some((page.caller.clone()?, page)));
        let (caller, page) = signed_in.ok_or_else(|| Refusal::Unauthenticated.because("sign in"))?;
        let fields = Fields::from_request(request, console).await?;
        Ok(Self { service: console.service.clone(), caller, page, fields, cookies: console.cookies })
    }
}

impl Visit {
    /// The namespace and name of the thing that it is about.
    pub fn subject(&self) -> (String, String) {
        (self.fields.text("namespace"), self.fields.text("name"))
    }

    /// Goes on to a page that says what was done.
    pub fn done(&self, location: &str, what: &str, warnings: &[String]) -> Answer {
        let notice = [&[what.to_owned()], warnings].concat().join("\n");
        let mut response = Redirect::to(location).into_response();
        self.cookies.write(&mut response, NOTICE, &notice[..notice.floor_char_boundary(NOTICE_BYTES_MAX)]);
        Ok(response)
    }
}
