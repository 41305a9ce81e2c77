//! The rules that a change removed, each with its fate, and those that it added.

use super::likeness::{Index, Standing};
use super::reach::{Hosts, Reach, Side};
use super::{Destination, Fate, Occurrence, Passage, Rule, counted_once, identity, labels};
use crate::model::instructions::document::Mention;
use crate::model::instructions::{Instructions, Loaded, is_prose, targets};
use crate::support::text;
use anyhow::Result;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Of the changed documents that nothing routes to, where a rule may have gone.
const MOST_UNROUTED: usize = 2000;

/// One of head's rules, at one place.
struct Survivor {
    rule: Rule,
    /// The rule's words without its lead-in.
    words: String,
    lead_in: Option<String>,
    /// Whether its file did not have those words in base.
    is_new: bool,
}

impl Survivor {
    fn file(&self) -> &String {
        &self.rule.place.file
    }

    /// What became of a rule whose own words this one has in the same file. It is `None` unless the
    /// words that introduce it have changed what it says.
    fn fate_in_place(&self, old: &Occurrence) -> Option<Fate> {
        let forbids = |lead_in: &Option<String>| lead_in.as_deref().is_some_and(labels::forbids);
        if forbids(&old.lead_in) && !forbids(&self.lead_in) && !text::is_prohibition(&old.words) {
            Some(Fate::Weakened)
        } else if self.rule.key() != identity(&text::excerpt(&old.text(), super::LONGEST_RULE)) {
            Some(Fate::Reworded)
        } else {
            None
        }
    }
}

/// Head's rules, by their words.
struct Survivors {
    reach: Reach,
    all: Vec<Survivor>,
    /// The positions of the rules, by the key of their own words.
    by_key: HashMap<String, Vec<usize>>,
    /// Those that are new or near the change. Any other may share a rule's words only by chance.
    index: Index,
    indexed: Vec<usize>,
}

fn is_a_document(view: &Instructions, name: &str) -> bool {
    is_prose(name) && view.tree.file(name).as_deref() == Some(name)
}

fn files_named<'a>(
    view: &Instructions,
    file: &Loaded,
    mentions: impl Iterator<Item = &'a Mention>,
) -> BTreeSet<String> {
    let places =
        mentions.flat_map(targets).flat_map(|written| Instructions::places(file, &written));
    places.filter_map(|place| view.tree.file(&place)).collect()
}

/// The rules that base had and head no longer has in that place and those words, and then the rules
/// that head added. A new rule that an old one became is listed only as the old one's `nearest`.
pub fn changes(base: &Side, head: &Side) -> Result<Vec<Rule>> {
    let hosts: Hosts = base.hosts_in_use().union(&head.hosts_in_use()).copied().collect();
    let (was, now) = rayon::join(|| base.reach(&hosts), || head.reach(&hosts));
    let (was, now) = (was?, now?);
    let old_ids = base.view.tree.ids_of(&is_prose)?;
    let new_ids = head.view.tree.ids_of(&is_prose)?;
    let is_same = |name: &str| old_ids.get(name).is_some_and(|id| new_ids.get(name) == Some(id));

    // An unchanged file loses its rules too, if a host that loaded it no longer reaches it.
    let is_dropped = |name: &String| {
        let loaders = was.loaded.get(name).into_iter().flatten();
        loaders.into_iter().any(|host| now.reached.get(name).is_none_or(|it| !it.contains(host)))
    };
    let sources: Vec<&String> = (was.reached.keys())
        .filter(|name| is_a_document(base.view, name) && (!is_same(name) || is_dropped(name)))
        .collect();
    if sources.is_empty() && now.reached.keys().all(|name| !is_prose(name) || is_same(name)) {
        return Ok(Vec::new());
    }

    let survivors = Survivors::gather(base.view, head, now, &is_same)?;
    let mut removed = Vec::new();
    for name in sources {
        let file = Loaded::at(name, base.view.document(name)?);
        for rule in file.document.rules() {
            if let Some((fate, nearest)) = survivors.fate(&file, &rule, &was) {
                let readers = &was.reached[name];
                removed.push(survivors.describe(base.view, &file, &rule, readers, fate, nearest));
            }
        }
    }
    let added = survivors.added(&removed);
    Ok(counted_once(removed.into_iter().chain(added)))
}

impl Survivors {
    fn gather(
        base: &Instructions,
        side: &Side,
        reach: Reach,
        is_same: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let head = side.view;
        let files = head.tree.entries.keys().filter(|name| !side.reports.contains(name));
        let unrouted = files
            .filter(|name| is_prose(name) && !reach.reached.contains_key(*name) && !is_same(name));
        let places: Vec<String> = (reach.reached.keys().chain(unrouted.take(MOST_UNROUTED)))
            .filter(|name| is_a_document(head, name))
            .cloned()
            .collect();
        let mut survivors = Self {
            reach,
            all: Vec::new(),
            by_key: HashMap::new(),
            index: Index::default(),
            indexed: Vec::new(),
        };
        // A rule may have been cut because a document that its file points at says the same.
        let mut pointed_at = BTreeSet::new();
        for name in places.iter().filter(|name| !is_same(name)) {
            let file = Loaded::at(name, head.document(name)?);
            pointed_at.extend(files_named(head, &file, file.document.mentions()));
        }
        for name in &places {
            let old_keys: Option<HashSet<String>> = (!is_same(name)).then(|| {
                let old = base.document(name).unwrap_or_default();
                old.rules().iter().map(|rule| identity(&rule.words)).collect()
            });
            let is_near = old_keys.is_some()
                || survivors.reach.loaded.contains_key(name)
                || pointed_at.contains(name);
            let document = head.document(name)?;
            for rule in document.rules() {
                let is_new =
                    old_keys.as_ref().is_some_and(|old| !old.contains(&identity(&rule.words)));
                let survivor = Survivor {
                    rule: Rule::at(name, &document, &rule),
                    words: rule.words,
                    lead_in: rule.lead_in,
                    is_new,
                };
                survivors.add(survivor, is_near);
            }
        }
        Ok(survivors)
    }

    fn add(&mut self, survivor: Survivor, is_near: bool) {
        self.by_key.entry(identity(&survivor.words)).or_default().push(self.all.len());
        if is_near {
            self.index.add(&survivor.words);
            self.indexed.push(self.all.len());
        }
        self.all.push(survivor);
    }

    /// The positions of the rules that have just these words.
    fn copies_of(&self, words: &str) -> &[usize] {
        self.by_key.get(&identity(words)).map_or(&[], Vec::as_slice)
    }

    /// Whether each of these hosts reaches one of these rules.
    fn reaches(&self, hosts: &Hosts, rules: &[usize]) -> bool {
        let readers = |rule: &usize| self.reach.reached.get(self.all[*rule].file());
        hosts.iter().all(|host| rules.iter().filter_map(readers).any(|it| it.contains(host)))
    }

    /// For a file that some host loaded. It may now be only routed to.
    fn is_still_read(&self, file: &str, readers: &Hosts) -> bool {
        let reached = self.reach.reached.get(file);
        reached.is_some_and(|now| readers.is_subset(now) || !self.reach.loaded.contains_key(file))
    }

    /// Nothing if the rule is where it was. Where only the route to its file is gone, that is the change.
    fn fate(&self, file: &Loaded, rule: &Occurrence, was: &Reach) -> Option<(Fate, Option<usize>)> {
        let readers = &was.reached[&file.path];
        let is_still_read =
            !was.loaded.contains_key(&file.path) || self.is_still_read(&file.path, readers);
        let copies = self.copies_of(&rule.words);
        let heading = &file.document.sections[rule.block.section].heading;
        let in_place = copies.iter().filter(|copy| *self.all[**copy].file() == file.path);
        let fates = in_place.map(|&copy| (self.all[copy].fate_in_place(rule), copy));
        if is_still_read && let Some((fate, copy)) = fates.min() {
            return Some((fate?, Some(copy)));
        }
        // A copy that this change added is the likelier destination, even if nothing routes to it.
        let new_copy = copies.iter().filter(|copy| self.all[**copy].is_new);
        let reached_copy = copies.iter().filter(|_| self.reaches(readers, copies));
        let best =
            new_copy.chain(reached_copy).min_by_key(|copy| !self.reaches(readers, &[**copy]));
        if let Some(&copy) = best {
            return Some((Fate::Moved, Some(copy)));
        }
        let standing = |position: usize| {
            let survivor = &self.all[self.indexed[position]];
            let is_in_its_section =
                *survivor.file() == file.path && survivor.rule.headings[0] == *heading;
            match survivor.is_new {
                _ if !self.reaches(readers, &[self.indexed[position]]) => Standing::OutOfReach,
                true => Standing::New,
                false if is_in_its_section => Standing::Neighbour,
                false => Standing::Old,
            }
        };
        // It may also have gone to a new document that nothing routes to, if that is very like it.
        let if_stranded = |position: usize| match self.all[self.indexed[position]].is_new {
            true => Standing::Old,
            false => Standing::OutOfReach,
        };
        let nearby = self.index.compare(&rule.words, &standing);
        let stranded =
            || self.index.compare(&rule.words, &if_stranded).filter(|it| it.fate == Fate::Reworded);
        let likeness = match nearby {
            Some(likeness) if likeness.fate != Fate::Deleted => Some(likeness),
            nearby => stranded().or(nearby),
        };
        let Some(likeness) = likeness else { return Some((Fate::Deleted, None)) };
        let nearest = self.indexed[likeness.nearest];
        let is_whole =
            likeness.fate == Fate::Reworded && self.has_word_for_word(nearest, rule, &file.path);
        Some((if is_whole { Fate::Moved } else { likeness.fate }, Some(nearest)))
    }

    /// Whether a rule's words all stand in a row in another file, though joined to others or split up.
    fn has_word_for_word(&self, nearest: usize, rule: &Occurrence, file: &str) -> bool {
        let around = &self.all[nearest.saturating_sub(2)..self.all.len().min(nearest + 3)];
        let texts: Vec<&str> = around.iter().map(|survivor| &*survivor.words).collect();
        self.all[nearest].file() != file && super::holds(&texts.join(" "), &rule.words)
    }

    fn describe(
        &self,
        base: &Instructions,
        file: &Loaded,
        rule: &Occurrence,
        readers: &Hosts,
        fate: Fate,
        nearest: Option<usize>,
    ) -> Rule {
        let mut removed = Rule { fate, ..Rule::at(&file.path, &file.document, rule) };
        removed.targets.extend(files_named(base, file, rule.mentions.iter().copied()));
        let Some(position) = nearest else { return removed };
        let survivor = &self.all[position];
        let (file, line) = (survivor.file().clone(), survivor.rule.place.line);
        if fate != Fate::Deleted {
            let routed = self.reaches(readers, self.copies_of(&survivor.words));
            removed.to = Some(Destination { file: file.clone(), line, routed });
        }
        removed.nearest = Some(Passage { file, line, text: survivor.rule.text.clone() });
        removed
    }

    fn added(&self, removed: &[Rule]) -> Vec<Rule> {
        let survived = removed.iter().filter(|rule| rule.fate != Fate::Deleted);
        let heirs: HashSet<&str> =
            survived.filter_map(|it| Some(&*it.nearest.as_ref()?.text)).collect();
        let mut added = Vec::new();
        for survivor in self.all.iter().filter(|survivor| survivor.is_new) {
            if self.reach.reached.contains_key(survivor.file())
                && !heirs.contains(&*survivor.rule.text)
            {
                added.push(Rule { fate: Fate::Added, ..survivor.rule.clone() });
            }
        }
        added
    }
}
