//! Which addresses a granted name may resolve to. A name that looks public must not lead a plugin
//! into the user's own network.

use std::net::{IpAddr, Ipv4Addr};

const PRIVATE_SUFFIXES: [&str; 7] =
    [".localhost", ".local", ".internal", ".lan", ".corp", ".svc", ".home.arpa"];

/// Whether the user evidently meant a machine of their own by this name.
pub fn is_private_name(name: &str) -> bool {
    let name = name.trim_end_matches('.').to_ascii_lowercase();
    !name.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            // This network, shared address space, protocol assignments, benchmarking, and all from multicast up.
            let special = matches!(
                v4.octets(),
                [0, ..]
                    | [100, 64..128, ..]
                    | [192, 0, 0, _]
                    | [198, 18 | 19, ..]
                    | [224..=255, ..]
            );
            !(special || v4.is_private() || v4.is_loopback() || v4.is_link_local())
        }
        IpAddr::V6(v6) => {
            let embedded = |high: u16, low: u16| {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            };
            match v6.segments() {
                // NAT64 and 6to4 lead to the IPv4 address inside them.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                    embedded(high, low)
                }
                // Only 2000::/3 is global unicast.
                [first, ..] => first & 0xe000 == 0x2000,
            }
        }
    }
}

/// The addresses of `name` that may be used.
pub fn usable(name: &str, addresses: &[IpAddr], allow_private: bool) -> Vec<IpAddr> {
    let any = allow_private || is_private_name(name);
    addresses.iter().copied().filter(|address| any || is_public(*address)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(list: &str) -> Vec<IpAddr> {
        list.split(' ').map(|address| address.parse().unwrap()).collect()
    }

    #[test]
    fn a_public_name_may_not_resolve_to_a_private_address() {
        let private = addresses(
            "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 255.255.255.255 \
             ::1 :: fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::1",
        );
        assert_eq!(usable("api.example.com", &private, false), Vec::<IpAddr>::new());
        assert_eq!(usable("api.example.com", &private, true), private);
    }

    #[test]
    fn a_public_name_keeps_its_public_addresses() {
        let public = addresses(
            "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
        );
        let mixed = [addresses("10.0.0.1"), public.clone()].concat();
        assert_eq!(usable("api.example.com", &mixed, false), public);
    }

    #[test]
    fn a_name_written_as_private_just_works() {
        let loopback = addresses("127.0.0.1");
        for name in [
            "localhost",
            "LOCALHOST.",
            "ollama",
            "app.localhost",
            "host.docker.internal",
            "nas.local",
        ] {
            assert_eq!(usable(name, &loopback, false), loopback, "{name}");
        }
        assert!(usable("localhost.example.com", &loopback, false).is_empty());
    }
}
