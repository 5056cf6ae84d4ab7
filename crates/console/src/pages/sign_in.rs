//! Signing in and out.

use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use tickring_api::{Permission, TokenDigest, token_digest};

use crate::cookies::SESSION;
use crate::page::Page;
use crate::visit::{Answer, Fields, render};
use crate::{Console, links, session};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    page: &'a Page,
    back: &'a str,
    problem: &'a str,
}

pub async fn show(State(console): State<Console>, Extension(page): Extension<Page>, fields: Fields) -> Answer {
    let (code, back) = (fields.get("code"), links::local(fields.get("back")));
    match console.service.first_token_digest() {
        Some(token) if console.codes.redeem(code) => Ok(admit(&console, &token, back)),
        _ if page.caller.is_some() => Ok(Redirect::to(back).into_response()),
        _ if code.is_empty() => render(&SignIn { page: &page, back, problem: "" }),
        _ => refuse(&page, back, page.t("That link has been used, or has expired. Sign in with a token.")),
    }
}

pub async fn with_token(State(console): State<Console>, Extension(page): Extension<Page>, fields: Fields) -> Answer {
    let (token, back) = (token_digest(fields.get("token")), links::local(fields.get("back")));
    match console.service.authenticate(&token) {
        Ok(caller) if caller.may(Permission::Read) => Ok(admit(&console, &token, back)),
        Ok(_) => refuse(&page, back, page.t("A worker's token cannot open the console.")),
        Err(_) => refuse(&page, back, page.t("That token is unknown, expired or revoked.")),
    }
}

pub async fn sign_out(State(console): State<Console>) -> Response {
    let mut response = Redirect::to("/sign-in").into_response();
    console.cookies.write(&mut response, SESSION, "");
    response
}

fn admit(console: &Console, token: &TokenDigest, back: &str) -> Response {
    let mut response = Redirect::to(back).into_response();
    console.cookies.write(&mut response, SESSION, &session::begin(&console.service, token));
    response
}

fn refuse(page: &Page, back: &str, problem: &str) -> Answer {
    Ok((StatusCode::FORBIDDEN, render(&SignIn { page, back, problem })?).into_response())
}
