//! Runs a handler three times, on SQLite in the folder that the argument names, and prints the history.

use tickring::proto::ListRunsRequest;
use tickring::{Call, Config, Handlers, Scheduler};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(1).ok_or("give a folder for the scheduler's data")?;
    let handlers = Handlers::new().with("greet", async |call: Call| {
        Ok(format!("hello, {}, at {}", call.param("who").unwrap_or("nobody"), call.scheduled_at))
    });
    let scheduler = Scheduler::start(Config::in_dir(folder), handlers).await?;
    scheduler.apply_yaml("{name: hello, every: 100ms, count: 3, handler: greet, params: {who: world}}").await?;

    let succeeded = ListRunsRequest { name: "hello".into(), state: "succeeded".into(), ..Default::default() };
    let runs = loop {
        match scheduler.call(succeeded.clone()).await?.runs {
            runs if runs.len() == 3 => break runs,
            _ => tokio::time::sleep(std::time::Duration::from_millis(100)).await,
        }
    };
    runs.iter().for_each(|run| println!("{} {}", run.scheduled_at, run.state));
    Ok(scheduler.stop().await?)
}
