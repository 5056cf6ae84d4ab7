//! A TCP link to a loopback port that can be cut, frozen and delayed.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep_until};

use crate::background::Background;
use crate::free_port;

/// Chunks on their way in one direction. Past this the proxy stops reading.
const IN_FLIGHT_MAX: usize = 256;

#[derive(Clone, Copy)]
enum Fault {
    Freeze,
    Delay(Duration),
}

/// Each is for every client, or for one process. The last that applies counts.
type Faults = Vec<(Option<u32>, Fault)>;

pub struct Proxy {
    pub port: u16,
    target: u16,
    faults: watch::Sender<Faults>,
    serving: Mutex<Option<JoinHandle<()>>>,
    background: Background,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let (faults, serving) = Default::default();
        let proxy = Self { port: free_port(), target, faults, serving, background: Background::new() };
        proxy.heal();
        proxy
    }

    /// As if the server had died: connections close, and new ones are refused.
    pub fn cut(&self) {
        if let Some(serving) = self.serving.lock().unwrap().take() {
            serving.abort();
            crate::wait_until("the proxy to close", || serving.is_finished());
        }
    }

    /// As if packets were lost: connections stay open, and nothing passes until [`Proxy::heal`].
    pub fn freeze(&self) {
        self.faults.send_modify(|faults| faults.push((None, Fault::Freeze)));
    }

    /// Freezes only the connections that this process has made or will make. Linux only.
    pub fn freeze_from(&self, pid: u32) {
        self.faults.send_modify(|faults| faults.push((Some(pid), Fault::Freeze)));
    }

    /// In each direction.
    pub fn delay(&self, delay: Duration) {
        self.faults.send_modify(|faults| faults.push((None, Fault::Delay(delay))));
    }

    /// Delays only this process's connections. Linux only.
    pub fn delay_from(&self, pid: u32, delay: Duration) {
        self.faults.send_modify(|faults| faults.push((Some(pid), Fault::Delay(delay))));
    }

    /// Ends every fault.
    pub fn heal(&self) {
        self.faults.send_replace(Faults::default());
        self.serving.lock().unwrap().get_or_insert_with(|| {
            let listener = self.background.listen(self.port);
            self.background.handle().spawn(serve(listener, self.target, self.faults.subscribe()))
        });
    }
}

async fn serve(listener: TcpListener, target: u16, faults: watch::Receiver<Faults>) {
    let mut links = JoinSet::new();
    loop {
        if let Ok((client, _)) = listener.accept().await {
            links.spawn(link(client, target, faults.clone()));
        }
        while links.try_join_next().is_some() {}
    }
}

async fn link(client: TcpStream, target: u16, faults: watch::Receiver<Faults>) -> std::io::Result<()> {
    let ports = (client.peer_addr()?.port(), client.local_addr()?.port());
    let mut gate = Gate { faults, ports, is_client: HashMap::new() };
    gate.wait_open().await;
    let server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    tokio::try_join!(pass(from_client, to_server, gate.clone()), pass(from_server, to_client, gate)).map(drop)
}

async fn pass(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut gate: Gate) -> std::io::Result<()> {
    let (sender, mut chunks) = mpsc::channel(IN_FLIGHT_MAX);
    let mut entrance = gate.clone();
    let read = async move {
        let mut buffer = vec![0; 65_536];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let due = match entrance.fault() {
                Fault::Delay(delay) if !delay.is_zero() => Some(Instant::now() + delay),
                _ => None,
            };
            sender.send((due, buffer[..length].to_vec())).await.ok();
        }
        Ok(())
    };
    let write = async move {
        while let Some((due, chunk)) = chunks.recv().await {
            if let Some(due) = due {
                sleep_until(due).await;
            }
            gate.wait_open().await;
            to.write_all(&chunk).await?;
        }
        gate.wait_open().await;
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}

/// The faults that apply to one connection.
#[derive(Clone)]
struct Gate {
    faults: watch::Receiver<Faults>,
    /// The client's and the proxy's.
    ports: (u16, u16),
    /// Which processes turned out to be the client.
    is_client: HashMap<u32, bool>,
}

impl Gate {
    fn fault(&mut self) -> Fault {
        let faults = self.faults.borrow_and_update();
        let mut applies = |pid: u32| *self.is_client.entry(pid).or_insert_with(|| owns(pid, self.ports));
        let found = faults.iter().rev().find(|(from, _)| from.is_none_or(&mut applies));
        found.map_or(Fault::Delay(Duration::ZERO), |(_, fault)| *fault)
    }

    async fn wait_open(&mut self) {
        while matches!(self.fault(), Fault::Freeze) && self.faults.changed().await.is_ok() {}
    }
}

/// Whether the process has the client's end of this connection.
fn owns(pid: u32, (client, proxy): (u16, u16)) -> bool {
    let table = std::fs::read_to_string("/proc/self/net/tcp").expect("Linux's table of connections");
    let ends = format!(":{client:04X} 0100007F:{proxy:04X} ");
    let Some(inode) = table.lines().find(|line| line.contains(&ends)).and_then(|line| line.split_whitespace().nth(9))
    else {
        return false;
    };
    let files = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let socket = format!("socket:[{inode}]");
    files.filter_map(|file| std::fs::read_link(file.path()).ok()).any(|file| file.as_os_str() == socket.as_str())
}
