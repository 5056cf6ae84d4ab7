//! A digest as an email.

#[cfg(feature = "email")]
pub use smtp::Mailer;

#[cfg(feature = "email")]
mod smtp {
    use std::time::Duration;

    use lettre::message::{Mailbox, header::ContentType};
    use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

    use crate::MailSettings;

    const PATIENCE: Duration = Duration::from_secs(20);

    pub struct Mailer {
        transport: AsyncSmtpTransport<Tokio1Executor>,
        from: Mailbox,
    }

    impl Mailer {
        pub fn new(settings: &MailSettings) -> Result<Self, String> {
            let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(&settings.server);
            Ok(Self {
                transport: server.map_err(|error| format!("the SMTP server's URL: {error}"))?.build(),
                from: settings.from.parse().map_err(|error| format!("the sender {:?}: {error}", settings.from))?,
            })
        }

        pub async fn send(&self, to: &[String], subject: String, text: String) -> Result<(), String> {
            let mut message =
                Message::builder().from(self.from.clone()).subject(subject).header(ContentType::TEXT_PLAIN);
            for address in to {
                message = message.to(address.parse().map_err(|error| format!("{address:?}: {error}"))?);
            }
            let message = message.body(text).map_err(|error| error.to_string())?;
            let sent = tokio::time::timeout(PATIENCE, self.transport.send(message)).await;
            sent.map_err(|_| "the SMTP server did not answer")?.map(drop).map_err(|error| error.to_string())
        }
    }
}

#[cfg(not(feature = "email"))]
pub enum Mailer {}

#[cfg(not(feature = "email"))]
impl Mailer {
    pub fn new(_: &crate::MailSettings) -> Result<Self, String> {
        Err("this build has no `email` feature".into())
    }

    pub async fn send(&self, _: &[String], _: String, _: String) -> Result<(), String> {
        match *self {}
    }
}
