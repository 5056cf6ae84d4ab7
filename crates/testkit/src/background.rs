use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle, Runtime};

/// A runtime on a thread of its own, so that a blocked test does not stall its proxy or sink.
pub struct Background(Option<Runtime>);

impl Background {
    pub fn new() -> Self {
        Self(Some(Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime")))
    }

    pub fn handle(&self) -> &Handle {
        self.0.as_ref().expect("it runs until dropped").handle()
    }

    pub fn listen(&self, port: u16) -> TcpListener {
        let _inside = self.handle().enter();
        let socket = tokio::net::TcpSocket::new_v4().expect("a socket");
        socket.set_reuseaddr(true).expect("a socket");
        crate::wait_until("the port to be free", || socket.bind(([127, 0, 0, 1], port).into()).is_ok());
        socket.listen(4096).expect("a listener")
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
