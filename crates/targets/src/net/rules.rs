//! Which addresses a job may call.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

/// Metadata services that lie outside the link-local ranges: Alibaba's, Azure's, Oracle's, Amazon's and Google's.
const METADATA: [IpAddr; 6] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];
const NAT64_PREFIX: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

/// By default, link-local and cloud-metadata addresses are refused, since they hand out the machine's credentials.
#[derive(Clone, Debug, Default)]
pub struct AddressRules {
    /// Permitted, whatever `deny` or the default says.
    pub allow: Vec<IpNet>,
    /// Refused as well.
    pub deny: Vec<IpNet>,
}

impl AddressRules {
    pub fn permit(&self, address: IpAddr) -> bool {
        let address = reached_by(address);
        let is_link_local = match address {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => address.is_unicast_link_local(),
        };
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        is_in(&self.allow) || !(is_link_local || METADATA.contains(&address) || is_in(&self.deny))
    }
}

/// Where a connection to this address really goes.
fn reached_by(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(v6) if v6.segments().starts_with(&NAT64_PREFIX) => Ipv4Addr::from_bits(v6.to_bits() as u32).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(rules: &AddressRules, permitted: bool, addresses: &[&str]) {
        for address in addresses {
            assert_eq!(rules.permit(address.parse().unwrap()), permitted, "{address}");
        }
    }

    #[test]
    fn link_local_and_metadata_addresses_are_refused_in_every_spelling() {
        let rules = AddressRules::default();
        check(&rules, false, &["169.254.169.254", "169.254.0.1", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe"]);
        check(&rules, false, &["fe80::1", "febf::1", "fd00:ec2::254", "100.100.100.200", "168.63.129.16"]);
        check(&rules, true, &["127.0.0.1", "::1", "10.1.2.3", "169.253.255.255", "100.100.100.201", "fd00::1"]);
    }

    #[test]
    fn an_operator_can_refuse_more_and_make_exceptions() {
        let ranges = |ranges: [&str; 2]| ranges.map(|range| range.parse().unwrap()).into();
        let rules = AddressRules {
            allow: ranges(["169.254.1.0/24", "10.0.0.1/32"]),
            deny: ranges(["10.0.0.0/8", "127.0.0.0/8"]),
        };
        check(&rules, true, &["169.254.1.7", "10.0.0.1"]);
        check(&rules, false, &["169.254.169.254", "10.0.0.2", "::ffff:10.0.0.2", "0.0.0.0"]);
    }
}
