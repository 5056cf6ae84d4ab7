//! The tests' faulty links, for the fault benchmark. Each input line is answered with a proxy's port:
//! `open TARGET_PORT`, `cut PORT`, `heal PORT`, `freeze PORT [PID]` or `delay PORT MS [PID]`.

use std::collections::HashMap;
use std::time::Duration;

use tickring_testkit::Proxy;

fn main() {
    let mut proxies: HashMap<u16, Proxy> = HashMap::new();
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let (verb, numbers) = line.split_once(' ').expect("a verb and a port");
        let numbers: Vec<u32> = numbers.split(' ').map(|word| word.parse().expect("a number")).collect();
        let mut port = numbers[0] as u16;
        match (verb, &numbers[1..]) {
            ("open", []) => {
                let proxy = Proxy::to(port);
                port = proxy.port;
                proxies.insert(port, proxy);
            }
            ("cut", []) => proxies[&port].cut(),
            ("heal", []) => proxies[&port].heal(),
            ("freeze", []) => proxies[&port].freeze(),
            ("freeze", &[pid]) => proxies[&port].freeze_from(pid),
            ("delay", &[ms]) => proxies[&port].delay(Duration::from_millis(ms.into())),
            ("delay", &[ms, pid]) => proxies[&port].delay_from(pid, Duration::from_millis(ms.into())),
            _ => panic!("not a command: {line}"),
        }
        println!("{port}");
    }
}
