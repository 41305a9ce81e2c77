//! The rules that a change removed, each with its fate, and those that it added.

use super::likeness::{Index, Standing};
use super::reach::{Hosts, Reach, Side};
use super::{Destination, Fate, Passage, Removed, Rule};
use crate::model::instructions::document::Mention;
use crate::model::instructions::{Instructions, Loaded, is_prose, targets};
use crate::support::text;
use anyhow::Result;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Of the changed documents that nothing routes to, where a rule may have gone.
const MOST_UNROUTED: usize = 2000;
const LONGEST_RULE: usize = 4000;

#[derive(Debug, Default)]
pub struct Changes {
    pub removed: Vec<Removed>,
    /// Head's new rules, less those that an old one became.
    pub added: Vec<Passage>,
}

/// One of head's rules.
struct Survivor {
    passage: Passage,
    heading: String,
    intro: Option<String>,
    /// Whether its file did not have it in base.
    is_new: bool,
}

impl Survivor {
    /// Whether it was forbidden only by the words before its list, which are gone.
    fn has_lost_the_ban_on(&self, old: &Rule) -> bool {
        let forbids = |intro: &Option<String>| intro.as_deref().is_some_and(text::is_prohibition);
        forbids(&old.intro) && !forbids(&self.intro) && !text::is_prohibition(&old.text)
    }
}

/// Head's rules, by their words.
struct Survivors {
    reach: Reach,
    all: Vec<Survivor>,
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

pub fn changes(base: &Side, head: &Side) -> Result<Changes> {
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
        return Ok(Changes::default());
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
    Ok(Changes { added: survivors.added(&removed), removed })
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
                base.document(name).unwrap_or_default().rules().iter().map(Rule::key).collect()
            });
            let is_near = old_keys.is_some()
                || survivors.reach.loaded.contains_key(name)
                || pointed_at.contains(name);
            let document = head.document(name)?;
            for rule in document.rules() {
                let is_new = old_keys.as_ref().is_some_and(|old| !old.contains(&rule.key()));
                let heading = document.sections[rule.block.section].heading.clone();
                survivors.add(name, heading, rule, is_new, is_near);
            }
        }
        Ok(survivors)
    }

    fn add(&mut self, file: &str, heading: String, rule: Rule, is_new: bool, is_near: bool) {
        self.by_key.entry(rule.key()).or_default().push(self.all.len());
        if is_near {
            self.index.add(&rule.text);
            self.indexed.push(self.all.len());
        }
        let text = text::excerpt(&rule.text, LONGEST_RULE);
        let passage = Passage { file: file.into(), line: rule.line, text };
        self.all.push(Survivor { passage, heading, intro: rule.intro, is_new });
    }

    /// Whether each of these hosts reaches one of these rules.
    fn reaches(&self, hosts: &Hosts, rules: &[usize]) -> bool {
        let readers = |rule: &usize| self.reach.reached.get(&self.all[*rule].passage.file);
        hosts.iter().all(|host| rules.iter().filter_map(readers).any(|it| it.contains(host)))
    }

    /// For a file that some host loaded. It may now be only routed to.
    fn is_still_read(&self, file: &str, readers: &Hosts) -> bool {
        let reached = self.reach.reached.get(file);
        reached.is_some_and(|now| readers.is_subset(now) || !self.reach.loaded.contains_key(file))
    }

    /// Nothing if the rule is where it was. Where only the route to its file is gone, that is the change.
    fn fate(&self, file: &Loaded, rule: &Rule, was: &Reach) -> Option<(Fate, Option<usize>)> {
        let readers = &was.reached[&file.path];
        let is_still_read =
            !was.loaded.contains_key(&file.path) || self.is_still_read(&file.path, readers);
        let copies = self.by_key.get(&rule.key()).map_or(&[][..], Vec::as_slice);
        let heading = &file.document.sections[rule.block.section].heading;
        let in_place = copies.iter().find(|copy| self.all[**copy].passage.file == file.path);
        if let Some(&copy) = in_place.filter(|_| is_still_read) {
            return self.all[copy]
                .has_lost_the_ban_on(rule)
                .then_some((Fate::Weakened, Some(copy)));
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
                survivor.passage.file == file.path && survivor.heading == *heading;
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
        let nearby = self.index.compare(&rule.text, &standing);
        let stranded =
            || self.index.compare(&rule.text, &if_stranded).filter(|it| it.fate == Fate::Reworded);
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
    fn has_word_for_word(&self, nearest: usize, rule: &Rule, file: &str) -> bool {
        let around = &self.all[nearest.saturating_sub(2)..self.all.len().min(nearest + 3)];
        let texts: Vec<&str> = around.iter().map(|survivor| &*survivor.passage.text).collect();
        self.all[nearest].passage.file != file && super::holds(&texts.join(" "), &rule.text)
    }

    fn describe(
        &self,
        base: &Instructions,
        file: &Loaded,
        rule: &Rule,
        readers: &Hosts,
        fate: Fate,
        nearest: Option<usize>,
    ) -> Removed {
        let pointed_at = files_named(base, file, rule.mentions.iter().copied());
        let to = nearest.filter(|_| fate != Fate::Deleted).map(|survivor| {
            let Passage { file, line, text } = &self.all[survivor].passage;
            let copies = self.by_key.get(&super::key(text)).map_or(&[][..], Vec::as_slice);
            let routed = self.reaches(readers, &[survivor]) || self.reaches(readers, copies);
            Destination { file: file.clone(), line: *line, routed }
        });
        Removed {
            file: file.path.clone(),
            line: rule.line,
            headings: file.document.headings(rule.block.section).map(Into::into).collect(),
            intro: rule.intro.clone(),
            text: text::excerpt(&rule.text, LONGEST_RULE),
            fate,
            to,
            nearest: nearest.map(|survivor| self.all[survivor].passage.clone()),
            targets: pointed_at.into_iter().collect(),
        }
    }

    fn added(&self, removed: &[Removed]) -> Vec<Passage> {
        let survived = removed.iter().filter(|rule| rule.fate != Fate::Deleted);
        let heirs: HashSet<&str> =
            survived.filter_map(|it| Some(&*it.nearest.as_ref()?.text)).collect();
        let new = self.all.iter().filter(|rule| rule.is_new).map(|rule| &rule.passage);
        new.filter(|it| self.reach.reached.contains_key(&it.file) && !heirs.contains(&*it.text))
            .cloned()
            .collect()
    }
}
