//! Secrets go in, sealed, and no operation brings one out.

use tickring_model::check_name;
use tickring_model::template::{Placeholder, placeholders};
use tickring_proto::{DeleteSecretRequest, Done, ListSecretsRequest, ListSecretsResponse, Secret, SetSecretRequest};

use super::time_text;
use crate::{Caller, Refusal, Result, Service};

const SECRET_BYTES_MAX: usize = 64 << 10;

pub(crate) async fn set(service: &Service, caller: &Caller, request: SetSecretRequest) -> Result<Done> {
    let (namespace, name) = (caller.namespace(&request.namespace)?, &request.name);
    check_name("name", name)?;
    let placeholder = format!("${{secret.{name}}}");
    if !placeholders(&placeholder).eq([Placeholder::Secret(name)]) {
        return Err(Refusal::Invalid
            .because(format!("no job could name the secret {name:?}; leave out spaces, quotes, braces and $")));
    }
    if request.value.is_empty() {
        return Err(Refusal::Invalid.because("value: a secret cannot be empty"));
    } else if request.value.len() > SECRET_BYTES_MAX {
        return Err(Refusal::TooLarge.because("the secret is over the limit of 64 KiB"));
    }
    let sealed = service.node().seal_secret(namespace, name, &request.value);
    service.store().set_secret(namespace, name, sealed, &service.author(caller)).await?;
    service.node().catalog_changed().await;
    Ok(Done::default())
}

pub(crate) async fn list(
    service: &Service,
    caller: &Caller,
    request: ListSecretsRequest,
) -> Result<ListSecretsResponse> {
    let scope = caller.scope(&request.namespace)?;
    let catalog = service.store().catalog().await?;
    let secrets = catalog.secrets.iter().filter_map(|(path, secret)| {
        let (namespace, name) = path.split_once('/').filter(|(namespace, _)| scope.holds(namespace))?;
        Some(Secret { namespace: namespace.into(), name: name.into(), updated_at: time_text(secret.updated_at) })
    });
    Ok(ListSecretsResponse { secrets: secrets.collect() })
}

pub(crate) async fn delete(service: &Service, caller: &Caller, request: DeleteSecretRequest) -> Result<Done> {
    let namespace = caller.namespace(&request.namespace)?;
    service.store().delete_secret(namespace, &request.name, &service.author(caller)).await?;
    service.node().catalog_changed().await;
    Ok(Done::default())
}
