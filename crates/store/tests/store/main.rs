//! One contract, run against every engine.

/// Runs each named `async fn(Fixture)` of a module on every engine. Spawning also proves that the futures are `Send`.
macro_rules! contract {
    ($($test:ident),* $(,)?) => {
        contract!(@on sqlite, None, $($test)*);
        contract!(@servers $($test)*);
    };
    (@servers $($test:ident)*) => {
        contract!(@on postgres, Some(tickring_testkit::Flavor::Postgres), $($test)*);
        contract!(@on mariadb, Some(tickring_testkit::Flavor::MariaDb), $($test)*);
        contract!(@on mysql, Some(tickring_testkit::Flavor::MySql), $($test)*);
    };
    (@on $engine:ident, $flavor:expr, $($test:ident)*) => {
        mod $engine {$(
            #[tokio::test]
            async fn $test() {
                tokio::spawn(super::$test(crate::fixture::Fixture::new($flavor).await)).await.unwrap();
            }
        )*}
    };
}

mod catalog;
mod data;
mod faults;
mod fixture;
mod history;
mod inbox;
mod jobs;
mod journal;
mod references;
