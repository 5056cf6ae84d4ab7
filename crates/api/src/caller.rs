//! Who is asking, and every rule on what they may do.

use std::str::FromStr;
use std::sync::Arc;

use crate::{Error, Refusal, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Viewer,
    Operator,
    Worker,
    Admin,
}

impl Role {
    const ALL: [Self; 4] = [Self::Viewer, Self::Operator, Self::Worker, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Worker => "worker",
            Self::Admin => "admin",
        }
    }

    fn has(self, permission: Permission) -> bool {
        match permission {
            Permission::Identify => true,
            Permission::Read => self != Self::Worker,
            Permission::Operate => matches!(self, Self::Operator | Self::Admin),
            Permission::Work => matches!(self, Self::Worker | Self::Admin),
            Permission::Administer | Permission::AdministerCluster => self == Self::Admin,
        }
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let role = Self::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(text));
        role.ok_or_else(|| Refusal::Invalid.because(format!("role {text:?} is not viewer, operator, worker or admin")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Learn of one's own token.
    Identify,
    Read,
    /// Change definitions and secrets, and control runs.
    Operate,
    /// Take runs as a worker.
    Work,
    /// Make and revoke tokens.
    Administer,
    /// What bears on every namespace, and so is refused to a token that is limited to some.
    AdministerCluster,
}

#[derive(Clone, Debug)]
pub struct Caller {
    /// Shown in the audit log and in history.
    pub name: Arc<str>,
    pub role: Role,
    /// `None` for all.
    pub namespaces: Option<Arc<[String]>>,
}

impl Caller {
    /// For code in the same process, which needs no token.
    pub fn admin(name: &str) -> Self {
        Self { name: name.into(), role: Role::Admin, namespaces: None }
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.require(permission).is_ok()
    }

    pub fn require(&self, permission: Permission) -> Result<()> {
        if !self.role.has(permission) {
            let roles: Vec<_> = Role::ALL.into_iter().filter(|role| role.has(permission)).map(Role::name).collect();
            return Err(self.forbidden(format!(
                "has the role {}; this needs {}",
                self.role.name(),
                roles.join(" or ")
            )));
        }
        if permission == Permission::AdministerCluster && self.namespaces.is_some() {
            return Err(self.forbidden("is limited to some namespaces; this needs an admin of all".into()));
        }
        Ok(())
    }

    pub fn sees(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|allowed| allowed.iter().any(|allowed| allowed == namespace))
    }

    /// The namespace of one thing that a request names.
    pub fn namespace<'a>(&self, asked: &'a str) -> Result<&'a str> {
        let namespace = if asked.is_empty() { tickring_model::DEFAULT_NAMESPACE } else { asked };
        tickring_model::check_namespace(namespace)?;
        match self.sees(namespace) {
            true => Ok(namespace),
            false => Err(self.forbidden(format!("has no access to the namespace {namespace:?}"))),
        }
    }

    /// The namespaces that a list covers.
    pub fn scope(&self, asked: &str) -> Result<Scope> {
        match asked {
            "" => Ok(Scope(self.namespaces.clone())),
            asked => Ok(Scope(Some([self.namespace(asked)?.to_owned()].into()))),
        }
    }

    /// Whether a token for these namespaces, or for all if there are none, reaches no further than this caller.
    pub(crate) fn covers(&self, namespaces: &[String]) -> bool {
        self.namespaces.is_none() || !namespaces.is_empty() && namespaces.iter().all(|namespace| self.sees(namespace))
    }

    /// Whoever may edit a job could send its credentials anywhere, so hiding them would only hinder.
    pub(crate) fn sees_credentials(&self) -> bool {
        self.role.has(Permission::Operate)
    }

    /// A command without `workers` may run on a node, where it could read every namespace's data.
    pub(crate) fn require_fit_to_apply(&self, job: &tickring_proto::JobSpec) -> Result<()> {
        if self.namespaces.is_some() && !job.command.is_empty() && job.workers.is_none() {
            return Err(self.forbidden("is limited to some namespaces, so its commands need `workers:`".into()));
        }
        Ok(())
    }

    pub(crate) fn forbidden(&self, why: String) -> Error {
        Refusal::Forbidden.because(format!("the token {:?} {why}", self.name))
    }
}

/// Some namespaces, or all.
#[derive(Clone, Debug)]
pub struct Scope(Option<Arc<[String]>>);

impl Scope {
    pub fn holds(&self, namespace: &str) -> bool {
        self.0.as_ref().is_none_or(|namespaces| namespaces.iter().any(|held| held == namespace))
    }

    /// `None` for all.
    pub fn namespaces(&self) -> Option<Vec<String>> {
        self.0.as_deref().map(Vec::from)
    }
}
