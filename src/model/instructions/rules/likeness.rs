//! Finds the rule that says what another said, by the words that they share.

use super::{Fate, sentences};
use crate::support::text::{self, static_regex};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{LazyLock, OnceLock};

// These were chosen on model-labelled samples of real prunes.
/// A rule survives in a new one that is this much like it.
const SURVIVES: f64 = 0.3;
/// One that was there before has to be more like it, and in the same section more still, since
/// neighbours share words anyway.
const SURVIVES_IN_AN_OLD_RULE: f64 = 0.5;
const SURVIVES_IN_A_NEIGHBOUR: f64 = 0.9;
/// Below this, a rule is not worth showing beside it.
const RELATED: f64 = 0.2;
/// A sentence of a rule is gone if the likeliest rule and those around it have less of it.
const PART_SURVIVES: f64 = 0.2;
/// How many rules on either side of one are "around" it, and how much they count.
const AROUND: usize = 1;
const WEIGHT_OF_THOSE_AROUND: f64 = 0.35;
/// A word that is in more rules than this says nothing, and would make the search quadratic.
const EVERYWHERE: usize = 300;
/// Only this many of the rules that share most with one are weighed in full.
const MOST_WEIGHED: usize = 16;

/// Words that mean the same in a rule, each group as its first.
const SYNONYMS: [&str; 12] = [
    "edit modify change alter touch",
    "run execute invoke",
    "remove delete drop",
    "add create",
    "check verify validate ensure",
    "need require",
    "dependency dep",
    "pr pull",
    "config configuration setting",
    "doc documentation",
    "folder directory dir",
    "repo repository",
];
const FILLER: &str = "a all also always an and any are as at be been before by can do does don each every for from has \
    have how if in instead into is it its may must never no not of on only or rather should so such t than that the \
    their them then there these they this to use used uses using via when where which will with you your e g";

static FILLERS: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLER.split_whitespace().collect());

/// The words that carry a text's meaning, each without its ending.
fn terms(text: &str) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    for (position, part) in text.split('`').enumerate() {
        let is_code = position % 2 == 1;
        // A name of several words also counts as a whole.
        if is_code && part.trim_matches('/').contains(|c: char| !c.is_alphanumeric()) {
            terms.insert(format!("`{}", text::fold(part).trim_matches('/')));
        }
        for word in part.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            let word = word.to_lowercase();
            if !FILLERS.contains(&*word) {
                terms.insert(stem(&word));
            }
        }
    }
    terms
}

fn stem(word: &str) -> String {
    let bare = |word: &str| -> String {
        let mut endings = ["ies", "ing", "ed", "es", "s", "e", "y"].iter();
        let stem = endings.find_map(|ending| word.strip_suffix(ending).filter(|it| it.len() >= 3));
        stem.unwrap_or(word).chars().take(7).collect()
    };
    static SAME: OnceLock<HashMap<String, String>> = OnceLock::new();
    let same = SAME.get_or_init(|| {
        let groups = SYNONYMS.iter().map(|group| group.split(' ').map(bare).collect::<Vec<_>>());
        groups
            .flat_map(|group| group.clone().into_iter().map(move |it| (it, group[0].clone())))
            .collect()
    });
    let stem = bare(word);
    same.get(&stem).cloned().unwrap_or(stem)
}

/// What a rule asks, without its asides and its reason.
fn gist(rule: &str) -> String {
    static_regex!(ASIDES, r" \([^()]*\)|(; |, so | because | — | to ensure ).*");
    let first = sentences(rule).next().map_or(rule, |range| &rule[range]);
    let gist = ASIDES.replace_all(first, "");
    if terms(&gist).len() >= 3 { gist.into() } else { rule.into() }
}

/// How one of head's rules stands to the rule that is looked for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    New,
    Old,
    /// It was there before, in the same section.
    Neighbour,
    OutOfReach,
}

/// The rules that another may have survived in, in the order of their documents.
#[derive(Default)]
pub struct Index {
    texts: Vec<String>,
    terms: Vec<BTreeSet<String>>,
    by_term: HashMap<String, Vec<usize>>,
}

/// What became of a rule, going by its words.
pub struct Likeness {
    pub fate: Fate,
    /// The position of the rule that is most like it.
    pub nearest: usize,
}

/// One rule that another may have survived in.
struct Candidate {
    rule: usize,
    likeness: f64,
    /// Its likeness, over what it would have to be.
    claim: f64,
}

impl Index {
    pub fn add(&mut self, rule: &str) {
        let terms = terms(rule);
        for term in &terms {
            self.by_term.entry(term.clone()).or_default().push(self.texts.len());
        }
        self.terms.push(terms);
        self.texts.push(rule.into());
    }

    /// Rare words weigh more. One that no rule has any more weighs as one that a single rule has.
    fn weight<'a>(&self, terms: impl IntoIterator<Item = &'a String>) -> f64 {
        let of_one = |term: &String| {
            let rules = self.by_term.get(term).map_or(1, Vec::len);
            (1.0 + self.texts.len().max(20) as f64 / rules as f64).ln()
        };
        terms.into_iter().map(of_one).sum::<f64>().max(1e-9)
    }

    /// The share of these words that a rule and those around it have.
    fn share_around(&self, terms: &BTreeSet<String>, rule: usize) -> f64 {
        let around =
            &self.terms[rule.saturating_sub(AROUND)..self.terms.len().min(rule + AROUND + 1)];
        let found = terms.iter().filter(|term| around.iter().any(|other| other.contains(*term)));
        self.weight(found) / self.weight(terms)
    }

    /// A rule is like another if it has much of it, or is a shorter form of it. A much longer one could
    /// have the words by chance, and counts for less.
    fn likeness(&self, terms: &BTreeSet<String>, rule: usize, standing: Standing) -> f64 {
        let shared = self.weight(terms.intersection(&self.terms[rule]));
        let of_the_old = shared / self.weight(terms);
        let of_the_new = shared / self.weight(&self.terms[rule]);
        let length = (self.terms[rule].len() as f64 / (2 * terms.len()) as f64).max(1.0);
        let has_much_of_it = of_the_old / length.powf(0.25);
        if standing != Standing::New {
            return has_much_of_it;
        }
        let by_itself = has_much_of_it.max((of_the_old * of_the_new).sqrt());
        let with_those_around = self.share_around(terms, rule).max(by_itself);
        by_itself + WEIGHT_OF_THOSE_AROUND * (with_those_around - by_itself)
    }

    fn best(&self, text: &str, standing: &dyn Fn(usize) -> Standing) -> Option<Candidate> {
        let terms = terms(text);
        // For each rule: how many of the words it has, and what those weigh.
        let mut shared = BTreeMap::<usize, (usize, f64)>::new();
        for term in &terms {
            let weight = self.weight([term]);
            for rule in self
                .by_term
                .get(term)
                .filter(|rules| rules.len() <= EVERYWHERE)
                .into_iter()
                .flatten()
            {
                let (count, sum) = shared.entry(*rule).or_default();
                *count += 1;
                *sum += weight;
            }
        }
        // One word in common is chance, unless there is hardly another.
        let mut shared: Vec<_> =
            shared.into_iter().filter(|(_, (count, _))| *count > 1 || terms.len() <= 2).collect();
        shared.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
        let candidates = shared.into_iter().filter_map(|(rule, _)| {
            let standing = standing(rule);
            let needed = match standing {
                Standing::New => SURVIVES,
                Standing::Old => SURVIVES_IN_AN_OLD_RULE,
                Standing::Neighbour => SURVIVES_IN_A_NEIGHBOUR,
                Standing::OutOfReach => return None,
            };
            let likeness = self.likeness(&terms, rule, standing);
            Some(Candidate { rule, likeness, claim: likeness / needed })
        });
        candidates
            .take(MOST_WEIGHED)
            .max_by(|a, b| a.claim.total_cmp(&b.claim).then(b.rule.cmp(&a.rule)))
    }

    /// Nothing if no rule within reach is at all like this one.
    pub fn compare(&self, rule: &str, standing: &dyn Fn(usize) -> Standing) -> Option<Likeness> {
        let candidates =
            [gist(rule), rule.into()].into_iter().filter_map(|it| self.best(&it, standing));
        let best = candidates.max_by(|a, b| a.claim.total_cmp(&b.claim))?;
        let new = &self.texts[best.rule];
        let is_lost = |part: &str| {
            demands(part)
                && self.share_around(&terms(part), best.rule) < PART_SURVIVES
                && self.best(part, standing).is_none_or(|elsewhere| elsewhere.claim < 1.0)
        };
        let fate = if best.claim < 1.0 || is_reversed(rule, new) {
            Fate::Deleted
        } else if is_hedged(rule, new) || sentences(rule).any(|range| is_lost(&rule[range])) {
            Fate::Weakened
        } else {
            Fate::Reworded
        };
        (best.likeness >= RELATED).then_some(Likeness { fate, nearest: best.rule })
    }
}

/// Whether a sentence asks for something, and does not only explain.
fn demands(sentence: &str) -> bool {
    static_regex!(
        EXPLAINS,
        r"(?i)^\W*(this|that|these|it|they|the|an?|we|there|otherwise|see|e\.g)\b"
    );
    static_regex!(DEMANDS, r"(?i)\b(must|never|always|do not|don.t)\b");
    sentence.split_whitespace().count() > 2
        && (!EXPLAINS.is_match(sentence) || DEMANDS.is_match(sentence))
}

/// Whether the new words leave a way out that the old did not. A hedge in a rule that also says other
/// things may be about those, so it counts only against one that allowed no exception.
fn is_hedged(old: &str, new: &str) -> bool {
    static_regex!(
        SOFT,
        r"(?i)\b(prefer\w*|avoid|try|consider|ideally|normally|usually|generally|typically|optional\w*|recommended|may|unless|except|(where|when|if|as) (possible|appropriate|practical|needed|necessary|you can))\b"
    );
    static_regex!(FIRM, r"(?i)\b(never|always|must|do not|don.t|forbidden|requires?|required)\b");
    static_regex!(SHOULD, r"(?i)\bshould\b");
    let old_terms = terms(old);
    let says_little_else = terms(&SOFT.replace_all(new, "")).difference(&old_terms).count() <= 2;
    let old_hedges: HashSet<String> =
        SOFT.find_iter(old).map(|it| it.as_str().to_lowercase()).collect();
    let has_a_new_hedge =
        SOFT.find_iter(new).any(|it| !old_hedges.contains(&it.as_str().to_lowercase()));
    let has_lost_its_firmness = FIRM.is_match(old) && !FIRM.is_match(new);
    has_a_new_hedge && (says_little_else || has_lost_its_firmness)
        || has_lost_its_firmness && SHOULD.is_match(new) && !SHOULD.is_match(old)
}

/// A rule that loses its "never" has not survived, and nor has "Use `a`, not `b`" in "Use `b`, not `a`".
fn is_reversed(old: &str, new: &str) -> bool {
    static_regex!(
        AGAINST,
        r"(?i)\b(not?|never|avoid|without|rather than|instead of|only|forbid\w*)\b|n.t\b"
    );
    let [old_names, new_names] =
        [old, new].map(|rule| rule.split('`').skip(1).step_by(2).collect::<Vec<_>>());
    let swaps_names = old_names.len() == 2
        && old_names[0] != old_names[1]
        && old_names.iter().rev().eq(&new_names)
        && AGAINST.is_match(old);
    let flips = |one: &str, other: &str| text::is_prohibition(one) && !AGAINST.is_match(other);
    swaps_names || terms(old) == terms(new) && (flips(old, new) || flips(new, old))
}
