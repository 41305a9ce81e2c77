//! The secrets that this process knows of. All text that it prints or logs passes through `hidden`.

use super::redact::Redactor;
use std::borrow::Cow;
use std::sync::{LazyLock, RwLock};

static KNOWN: LazyLock<RwLock<Redactor>> = LazyLock::new(|| Redactor::of_environment().into());

/// From now on, hides whatever this redactor hides too.
pub fn add(redactor: &Redactor) {
    KNOWN.write().expect("no thread panics while it adds").extend(redactor);
}

/// A text without the known secrets, without what is shaped like a key, and without what it labels as one.
pub fn hidden(text: &str) -> Cow<'_, str> {
    let known = KNOWN.read().expect("no thread panics while it adds");
    let mut labelled = Redactor::default();
    labelled.hide_labelled(text);
    match known.apply(text) {
        Cow::Borrowed(text) => labelled.apply(text),
        Cow::Owned(text) => labelled.apply(&text).into_owned().into(),
    }
}

pub fn hide_in(text: &mut String) {
    if let Cow::Owned(clean) = hidden(text) {
        *text = clean;
    }
}
