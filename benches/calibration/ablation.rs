//! `ablate`: which rules it cuts and keeps, and what that costs; and with `--base`, whether it finds the
//! change that broke a check.

use crate::drafted::SIZES;
use crate::{ALPHA, Missed, header, percent, worlds};
use prunecheck::calibration::search::simulate::{Behaviour, SearchWorld, SimulatedSearch};
use prunecheck::calibration::search::{Goal, Kept, PartVerdict, Question, Quote, TaskQuestion};
use prunecheck::calibration::*;
use rayon::prelude::*;

const REPEATS: u64 = 2_000;
const FIRST: Checks = Checks::one(0);

/// What a part really is in a simulated world.
#[derive(Clone, Copy, PartialEq)]
enum Truth {
    Needed,
    /// The model keeps the rule without being told.
    Habit,
    Ignored,
    Noisy,
    /// Its check really depends on another rule.
    Misquoted,
    Untested,
}

/// One simulated repository with its tasks.
struct Setting {
    plan: Plan,
    question: Question,
    world: SearchWorld,
    truths: Vec<Truth>,
}

/// Many searches, each in a setting of its own.
struct Searches(Vec<(Vec<Truth>, SimulatedSearch)>);

impl Searches {
    fn of(most_samples: usize, setting: impl Fn(&mut fastrand::Rng) -> Setting + Sync) -> Self {
        let search = |seed| {
            let mut random = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..));
            let Setting { mut plan, question, world, truths } = setting(&mut random);
            plan.cap = question.cap();
            (truths, world.search(&plan, &question, most_samples, &mut random))
        };
        Self((0..REPEATS).into_par_iter().map(search).collect())
    }

    /// The share of the parts of one kind that got a verdict. It is 0 if there are none.
    fn share(&self, truth: Truth, verdict: PartVerdict) -> f64 {
        let (mut all, mut with_it) = (0, 0);
        for (truths, search) in &self.0 {
            for (_, found) in truths.iter().zip(&search.findings.parts).filter(|it| *it.0 == truth)
            {
                all += 1;
                with_it += usize::from(found.verdict == verdict);
            }
        }
        with_it as f64 / all.max(1) as f64
    }

    fn mean(&self, value: impl Fn(&[Truth], &SimulatedSearch) -> usize) -> f64 {
        let sum: usize = self.0.iter().map(|(truths, search)| value(truths, search)).sum();
        sum as f64 / self.0.len() as f64
    }

    fn samples(&self) -> f64 {
        self.mean(|_, search| search.samples)
    }

    /// The share of the searches that called some part needed which is not.
    fn naming_a_needless_one(&self) -> f64 {
        self.mean(|truths, search| {
            let mut parts = truths.iter().zip(&search.findings.parts);
            parts
                .any(|(truth, it)| it.verdict == PartVerdict::Needed && *truth != Truth::Needed)
                .into()
        })
    }
}

/// The shape of a pack that `draft` writes: 8 tasks whose 90 checks each quote one of 120 rules.
#[derive(Clone, Copy)]
struct Quoted {
    name: &'static str,
    needed: usize,
    /// How many of the needed checks depend on another rule than they quote.
    misquoted: usize,
    ignored: usize,
    noisy: usize,
    /// The pass rate of a needed check without its rule.
    without: f64,
    most_samples: f64,
    most_needed_cut: f64,
}

impl Quoted {
    fn setting(self, random: &mut fastrand::Rng) -> Setting {
        let mut places = Vec::new();
        for (task, size) in SIZES.into_iter().enumerate() {
            places.extend((1..=size).map(|position| (TaskId(task), Checks::one(position))));
        }
        random.shuffle(&mut places);
        let mut parts: Vec<usize> = (0..120).collect();
        random.shuffle(&mut parts);

        let tasks = SIZES.map(|size| TaskPlan { occasion: FIRST, ..TaskPlan::plain(size + 1, 3) });
        let plan = Plan::new(Design::FollowUp, false, tasks.into_iter().collect());
        let mut setting = blank(plan, Goal::Prune, 120);
        let kinds = [
            (Truth::Misquoted, self.misquoted),
            (Truth::Needed, self.needed - self.misquoted),
            (Truth::Ignored, self.ignored),
            (Truth::Noisy, self.noisy),
            (Truth::Habit, places.len()),
        ];
        let kinds = kinds.into_iter().flat_map(|(truth, count)| std::iter::repeat_n(truth, count));
        // A misquoted check depends on one of the last rules, which would otherwise be habits.
        let supports: Vec<usize> = parts[places.len() - self.misquoted..places.len()].into();
        for (position, (&(task, check), truth)) in places.iter().zip(kinds).enumerate() {
            let part = parts[position];
            let needing =
                |part| Behaviour { without: self.without, ..Behaviour::needing(check, part) };
            setting.world.0[task].push(match truth {
                Truth::Misquoted => needing(supports[position]),
                Truth::Needed => needing(part),
                Truth::Ignored => Behaviour::steady(check, 0.05),
                Truth::Noisy => Behaviour::steady(check, 0.7),
                Truth::Habit | Truth::Untested => Behaviour::steady(check, 0.99),
            });
            setting.question.tasks[task].quotes.push(Quote { check, part });
            setting.truths[part] = if supports.contains(&part) { Truth::Needed } else { truth };
        }
        setting
    }
}

/// A setting in which every check always passes, and no part is tested.
fn blank(plan: Plan, goal: Goal, parts: usize) -> Setting {
    let tasks =
        plan.tasks.map(|task| TaskQuestion { watched: task.compared, ..Default::default() });
    Setting {
        question: Question { goal, parts, guarded: Kept::new(), tasks },
        world: SearchWorld(plan.tasks.map(|_| Vec::new())),
        truths: vec![Truth::Untested; parts],
        plan,
    }
}

const DRAFTED: Quoted = Quoted {
    name: "71 habits, 13 needed, 2 ignored and 4 noisy",
    needed: 13,
    misquoted: 0,
    ignored: 2,
    noisy: 4,
    without: 0.1,
    most_samples: 70.0,
    most_needed_cut: 0.01,
};

pub fn print_for_rules(missed: &mut Missed) {
    header(&[
        "world",
        "habits cut",
        "needed rules cut",
        "called `needed`",
        "ignored ones called so",
        "noisy ones called `needed`",
        "mean samples",
        "waits at 4 jobs",
    ]);
    let unbounded = Quoted { most_samples: f64::MAX, most_needed_cut: 1.0, ..DRAFTED };
    let worlds = [
        DRAFTED,
        Quoted {
            name: "two checks quote the wrong rule",
            misquoted: 2,
            most_samples: 100.0,
            ..DRAFTED
        },
        Quoted { name: "none is ignored or noisy", ignored: 0, noisy: 0, ..DRAFTED },
        Quoted {
            name: "10 are ignored, and 20 noisy",
            ignored: 10,
            noisy: 20,
            most_needed_cut: 0.01,
            ..unbounded
        },
        Quoted {
            name: "needed checks fall only to 35%",
            without: 0.35,
            most_needed_cut: 0.05,
            ..unbounded
        },
        Quoted { name: "they fall only to 55%", without: 0.55, most_needed_cut: 0.2, ..unbounded },
    ];
    for world in worlds {
        let searches = Searches::of(usize::MAX, |random| world.setting(random));
        let shares = [
            searches.share(Truth::Habit, PartVerdict::NoEffectDetected),
            searches.share(Truth::Needed, PartVerdict::NoEffectDetected),
            searches.share(Truth::Needed, PartVerdict::Needed),
            searches.share(Truth::Ignored, PartVerdict::Ignored),
            searches.share(Truth::Noisy, PartVerdict::Needed),
        ];
        let [habits_cut, needed_cut, _, _, wrongly_needed] = shares;
        let (samples, steps) = (searches.samples(), searches.mean(|_, search| search.steps));
        println!(
            "| {} | {} | {samples:.0} | {steps:.0} |",
            world.name,
            shares.map(percent).join(" | ")
        );
        missed.unless(
            habits_cut >= 0.9
                && needed_cut <= world.most_needed_cut
                && wrongly_needed <= ALPHA
                && samples <= world.most_samples,
            format!("ablation of rules, {}", world.name),
        );
    }
}

/// 20 tasks with no quotes, and 20 sections. The first `dependent` tasks each need one of four sections.
#[derive(Clone, Copy)]
struct Unquoted {
    name: &'static str,
    dependent: usize,
    with: f64,
    without: f64,
    /// Whether each task's `covers` names a section: the one that it needs, if it needs any.
    covers: bool,
    most_samples: usize,
    least_found: f64,
}

impl Unquoted {
    fn setting(self, random: &mut fastrand::Rng) -> Setting {
        let mut parts: Vec<usize> = (0..20).collect();
        random.shuffle(&mut parts);
        let mut setting = blank(worlds::run_plan(20), Goal::Prune, 20);
        for task in setting.plan.tasks.ids() {
            let is_dependent = task.0 < self.dependent;
            let part = parts[if is_dependent { task.0 % 4 } else { task.0 }];
            let without = if is_dependent { self.without } else { self.with };
            setting.world.0[task].push(Behaviour {
                check: FIRST,
                needs: Some(part),
                with: self.with,
                without,
            });
            setting.truths[part] = if is_dependent { Truth::Needed } else { Truth::Habit };
            if self.covers {
                setting.question.tasks[task].covers.insert(part);
            }
        }
        setting
    }
}

pub fn print_for_sections(missed: &mut Missed) {
    header(&[
        "world",
        "needed sections found",
        "cut",
        "needless ones cut",
        "runs that name a needless one",
        "mean samples",
    ]);
    let four = Unquoted {
        name: "four tasks need one each, and fall to 15%",
        dependent: 4,
        with: 0.95,
        without: 0.15,
        covers: false,
        most_samples: usize::MAX,
        least_found: 0.95,
    };
    let covered = Unquoted { covers: true, ..four };
    let worlds = [
        Unquoted { most_samples: 300, ..four },
        Unquoted { name: "they fall to 35%", without: 0.35, least_found: 0.8, ..four },
        Unquoted { name: "they fall to 55%", without: 0.55, least_found: 0.35, ..four },
        Unquoted { name: "all twenty need one, and fall to 15%", dependent: 20, ..four },
        Unquoted { name: "none is needed", dependent: 0, least_found: 0.0, ..four },
        Unquoted { name: "with `covers`: four fall to 15%", ..covered },
        Unquoted {
            name: "with `covers`: they fall to 35%",
            without: 0.35,
            least_found: 0.8,
            ..covered
        },
        Unquoted {
            name: "with `covers`: they fall to 55%",
            without: 0.55,
            least_found: 0.35,
            ..covered
        },
        Unquoted {
            name: "with `covers`: all pass only 85%, and four fall to 10%",
            with: 0.85,
            without: 0.1,
            least_found: 0.9,
            ..covered
        },
    ];
    for world in worlds {
        let searches = Searches::of(world.most_samples, |random| world.setting(random));
        let found = searches.share(Truth::Needed, PartVerdict::Needed);
        let cut = searches.share(Truth::Needed, PartVerdict::NoEffectDetected);
        let needless_cut = searches.share(Truth::Habit, PartVerdict::NoEffectDetected);
        let wrong = searches.naming_a_needless_one();
        let cuts = [cut, needless_cut]
            .map(|share| if world.covers { percent(share) } else { String::new() });
        println!(
            "| {} | {} | {} | {} | {:.0} |",
            world.name,
            percent(found),
            cuts.join(" | "),
            percent(wrong),
            searches.samples()
        );
        let most_cut = if world.without > 0.35 { 0.2 } else { 0.05 };
        let cuts_well = !world.covers || cut <= most_cut && needless_cut >= 0.9;
        missed.unless(
            wrong <= ALPHA && found >= world.least_found && cuts_well,
            format!("ablation of sections, {}", world.name),
        );
    }
}

/// The first task's check passes at the rate `with` once the guilty change is undone.
#[derive(Clone, Copy)]
struct Broken {
    name: &'static str,
    changes: usize,
    tasks: usize,
    with: f64,
    without: f64,
    quote: Quoting,
    most_samples: usize,
    least_found: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Nothing,
    TheGuiltyRule,
    AnotherRule,
}

impl Broken {
    fn setting(self, random: &mut fastrand::Rng) -> Setting {
        let guilty = random.usize(..self.changes);
        let mut setting = blank(worlds::run_plan(self.tasks), Goal::Restore, self.changes);
        for task in setting.plan.tasks.ids() {
            let without = if task == TaskId(0) { self.without } else { self.with };
            setting.world.0[task].push(Behaviour {
                check: FIRST,
                needs: Some(guilty),
                with: self.with,
                without,
            });
        }
        if self.without < self.with {
            setting.truths[guilty] = Truth::Needed;
        }
        let quoted = match self.quote {
            Quoting::Nothing => None,
            Quoting::TheGuiltyRule => Some(guilty),
            Quoting::AnotherRule => Some((guilty + 1) % self.changes),
        };
        setting.question.tasks[TaskId(0)]
            .quotes
            .extend(quoted.map(|part| Quote { check: FIRST, part }));
        setting
    }
}

pub fn print_for_changes(missed: &mut Missed) {
    header(&["world", "found", "runs that name an innocent one", "mean samples"]);
    let one_of_30 = Broken {
        name: "one of 30 changes with no quote, 95% to 15%",
        changes: 30,
        tasks: 1,
        with: 0.95,
        without: 0.15,
        quote: Quoting::Nothing,
        most_samples: usize::MAX,
        least_found: 0.9,
    };
    let quoted = Broken {
        name: "one of 72 changes, which the check quotes, 97% to 10%",
        changes: 72,
        with: 0.97,
        without: 0.1,
        quote: Quoting::TheGuiltyRule,
        ..one_of_30
    };
    let worlds = [
        quoted,
        Broken {
            name: "the same, within 20 samples",
            most_samples: 20,
            least_found: 0.85,
            ..quoted
        },
        Broken { name: "the check quotes another of them", quote: Quoting::AnotherRule, ..quoted },
        one_of_30,
        Broken { name: "the same, within 50 samples", most_samples: 50, ..one_of_30 },
        Broken { name: "one of 300", changes: 300, ..one_of_30 },
        Broken { name: "all of 8 tasks are searched", tasks: 8, ..one_of_30 },
        Broken { name: "90% to 40%", with: 0.9, without: 0.4, least_found: 0.7, ..one_of_30 },
        Broken { name: "60% either way", with: 0.6, without: 0.6, least_found: 0.0, ..one_of_30 },
    ];
    for world in worlds {
        let searches = Searches::of(world.most_samples, |random| world.setting(random));
        let found = searches.share(Truth::Needed, PartVerdict::Needed);
        let (wrong, samples) = (searches.naming_a_needless_one(), searches.samples());
        println!("| {} | {} | {} | {samples:.0} |", world.name, percent(found), percent(wrong));
        let is_cheap = world.quote != Quoting::TheGuiltyRule || samples <= 20.0;
        missed.unless(
            wrong <= ALPHA && found >= world.least_found && is_cheap,
            format!("--base, {}", world.name),
        );
    }
}
