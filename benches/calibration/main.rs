//! Drives the real sampling policy and the real ruling with simulated outcomes, and prints the tables
//! in docs/statistics.md and docs/ablation.md. It exits 1 if a target is missed, which fails CI.
//!
//! `cargo bench --bench calibration -- power margin` prints only those tables.

mod ablation;
mod bounds;
mod drafted;
mod power;
mod rules;
mod thresholds;
mod unchanged;
mod worlds;

use std::process::ExitCode;

const ALPHA: f64 = 0.05;

/// The targets that were missed.
#[derive(Default)]
struct Missed(Vec<String>);

impl Missed {
    fn unless(&mut self, is_met: bool, target: String) {
        if !is_met {
            self.0.push(target);
        }
    }
}

fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn main() -> ExitCode {
    let tables = [
        ("power", power::of_each_design as fn(&mut Missed)),
        ("checks", power::for_one_check),
        ("sizes", power::at_other_sizes),
        ("trouble", power::in_trouble),
        ("recheck", power::of_a_recheck),
        ("margin", bounds::margins),
        ("bounds", bounds::task_bounds),
        ("thresholds", thresholds::print),
        ("steering", rules::steering),
        ("statuses", rules::statuses),
        ("providers", rules::two_providers),
        ("check-margin", rules::margins),
        ("check-thresholds", rules::thresholds),
        ("ablation", ablation::print_for_rules),
        ("sections", ablation::print_for_sections),
        ("changes", ablation::print_for_changes),
        ("unchanged", unchanged::print),
    ];
    let chosen: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let mut missed = Missed::default();
    for (name, print) in tables {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            print(&mut missed);
        }
    }
    for target in &missed.0 {
        println!("missed: {target}");
    }
    if missed.0.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
