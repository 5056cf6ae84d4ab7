//! Plays many seeds, and shows that the checkers can fail.

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::faults::Fault;
use crate::scenario::{Story, play};
use crate::world::Sabotage;

const SEEDS: Range<u64> = 0..1_000;
const FAILURES_SHOWN: usize = 40;
const REPORT_EVERY: u64 = 1_000;

fn chosen_seeds() -> Range<u64> {
    let number = |text: &str| text.trim().parse::<u64>().unwrap_or_else(|_| panic!("{text:?} is not a seed"));
    if let Ok(seed) = std::env::var("TICKRING_SIM_SEED") {
        return number(&seed)..number(&seed) + 1;
    }
    std::env::var("TICKRING_SIM_SEEDS").map_or(SEEDS, |range| {
        let (from, to) = range.split_once("..").expect("TICKRING_SIM_SEEDS is FROM..TO");
        number(from)..number(to)
    })
}

/// The broken promise, if there is one.
fn failure(seed: u64, sabotage: Option<Sabotage>) -> Option<String> {
    let panic = catch_unwind(|| drop(play(seed, sabotage))).err()?;
    Some(
        panic
            .downcast_ref::<String>()
            .cloned()
            .or(panic.downcast_ref::<&str>().map(|it| it.to_string()))
            .unwrap_or_default(),
    )
}

#[test]
fn the_promises_hold_for_every_seed() {
    let seeds = chosen_seeds();
    let (next, played, failures) = (AtomicU64::new(seeds.start), AtomicU64::new(0), Mutex::new(Vec::new()));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < seeds.end
            && failures.lock().unwrap().len() < FAILURES_SHOWN
        {
            if let Some(failure) = failure(seed, None) {
                let line = format!("TICKRING_SIM_SEED={seed} {:?}: {failure}", Story::of(seed));
                println!("{line}");
                failures.lock().unwrap().push(line);
            }
            let played = played.fetch_add(1, Ordering::Relaxed) + 1;
            if played % REPORT_EVERY == 0 {
                println!("{played} seeds played, {} failed", failures.lock().unwrap().len());
            }
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{} of {played:?} seeds failed:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_seed_always_tells_the_same_story() {
    for seed in 0..10 {
        let story = || play(seed, None).ledger.sent.iter().map(|sent| (sent.id, sent.by, sent.at)).collect::<Vec<_>>();
        let first = story();
        assert!(first.len() > 50, "seed {seed} sent only {} attempts", first.len());
        assert!(first == story(), "seed {seed} differed");
    }
}

/// Some seed that passes with the safeguard must fail without it, in the way that the safeguard is there to prevent.
fn check_caught(sabotage: Sabotage, tells: fn(Story) -> bool, complaint: &str) {
    let caught = |seed: &u64| failure(*seed, Some(sabotage)).is_some_and(|failure| failure.contains(complaint));
    let seed = SEEDS.filter(|seed| tells(Story::of(*seed))).find(caught);
    let seed = seed.unwrap_or_else(|| panic!("no seed noticed that {sabotage:?} was taken out"));
    println!("seed {seed} notices that {sabotage:?} was taken out");
    assert_eq!(failure(seed, None), None, "seed {seed}");
}

#[test]
fn taking_out_the_claim_is_caught() {
    let fails_over = |story| matches!(story, Story::Single(Fault::Failover, _));
    check_caught(Sabotage::Claim, fails_over, "did not hold its rival back");
}

#[test]
fn taking_out_the_epoch_check_is_caught() {
    check_caught(Sabotage::EpochCheck, |story| matches!(story, Story::Chaos), "and again by");
}

#[test]
fn taking_out_the_lease_check_is_caught() {
    check_caught(Sabotage::LeaseCheck, |story| matches!(story, Story::Chaos), "P4");
}
