use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::net::{TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::Mutex;

/// Below the ports that the system gives to outgoing connections, one of which could take a stopped server's.
const PORTS: Range<u16> = 10_000..30_000;
const RESERVED_MAX: usize = 256;

/// A loopback port that nothing listens on. Its UDP twin is held, which keeps tests in other processes off it.
pub fn free_port() -> u16 {
    static RESERVED: Mutex<VecDeque<UdpSocket>> = Mutex::new(VecDeque::new());
    let start = RandomState::new().hash_one(()) as usize % PORTS.len();
    let reserve = |port| {
        let twin = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).is_ok().then_some((port, twin))
    };
    let (port, twin) = PORTS.cycle().skip(start).take(PORTS.len()).find_map(reserve).expect("a free port");
    let mut reserved = RESERVED.lock().unwrap();
    if reserved.len() == RESERVED_MAX {
        reserved.pop_front();
    }
    reserved.push_back(twin);
    port
}
