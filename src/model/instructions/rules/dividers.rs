//! Leaves out each horizontal line that no longer divides anything.

use super::alignment::{Both, Entry, NEW, OLD};
use super::form::Form;
use super::outline::Outline;

/// Hides each horizontal line that hidden text would leave right after a heading or another line, or at
/// either end of the file. A line that both versions have is left alone.
pub fn hide_idle(outlines: &Both<Outline>, entries: &mut [(Entry, bool)]) {
    hide_those_after_nothing(outlines, entries.iter_mut());
    hide_those_after_nothing(
        outlines,
        entries.iter_mut().rev().take_while(|(entry, is_shown)| {
            !is_shown
                || matches!(form(outlines, *entry), Form::HorizontalLine)
                || is_unseen(form(outlines, *entry))
        }),
    );
}

fn hide_those_after_nothing<'a>(
    outlines: &Both<Outline>,
    entries: impl Iterator<Item = &'a mut (Entry, bool)>,
) {
    let mut since = Stretch::Empty;
    for (entry, is_shown) in entries {
        let form = form(outlines, *entry);
        if is_unseen(form) {
            continue;
        }
        if *form == Form::HorizontalLine && since == Stretch::Emptied && entry.contains(&None) {
            *is_shown = false;
        }
        since = match (*is_shown, form) {
            (true, Form::HorizontalLine | Form::Heading) => Stretch::Empty,
            (true, _) => Stretch::Filled,
            (false, _) if since == Stretch::Empty => Stretch::Emptied,
            (false, _) => since,
        };
    }
}

/// What lies between the last horizontal line or heading and the next entry.
#[derive(Clone, Copy, PartialEq)]
enum Stretch {
    Empty,
    /// It holds text, but all of that is hidden.
    Emptied,
    Filled,
}

fn is_unseen(form: &Form) -> bool {
    matches!(form, Form::Note | Form::Definition(_))
}

fn form(outlines: &Both<Outline>, entry: Entry) -> &Form {
    let mut forms =
        [NEW, OLD].into_iter().filter_map(|side| Some(&outlines[side].forms[entry[side]?]));
    forms.next().expect("every entry is in some version")
}
