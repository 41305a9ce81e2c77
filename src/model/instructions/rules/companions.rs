//! Finds the pieces that are only there for others, and so come and go with them.
//!
//! Such a piece is a companion, and the pieces that it is there for are its owners. An entry of a table
//! of contents is owned by its heading, the definition of a link by the pieces that use it, and a pair
//! of tags by what they enclose. A companion stays for as long as one of its owners does.

use super::anchors;
use super::form::Form;
use super::outline::Outline;
use super::piece::PieceKind;
use crate::support::text::{self, static_regex};
use std::collections::HashMap;

/// For each piece, its owners. A piece that is there for its own sake has none.
pub fn owners(outline: &Outline) -> Vec<Vec<usize>> {
    let mut owners: Vec<Vec<usize>> =
        (0..outline.pieces.len()).map(|piece| own_owners(outline, piece)).collect();
    tie_tags(outline, &mut owners);
    tie_definitions(outline, &mut owners);
    owners
}

/// The owners that a piece names itself, or that stand right after it.
fn own_owners(outline: &Outline, piece: usize) -> Vec<usize> {
    static_regex!(BARE_ANCHOR, r"^<a\s[^<>]*>\s*</a>$");
    let following = piece + 1..outline.pieces.len();
    let source = outline.source(piece);
    match (outline.pieces[piece].kind, &outline.forms[piece]) {
        (PieceKind::Divider, Form::Item) if source.contains(char::is_alphabetic) => {
            following.take_while(|next| is_a_plain_item(outline, *next)).collect()
        }
        (PieceKind::Other, Form::Title(level)) => {
            following.take_while(|next| !ends_a_title(&outline.forms[*next], *level)).collect()
        }
        (PieceKind::Other, Form::Text) if BARE_ANCHOR.is_match(source) => {
            following.take(1).filter(|next| outline.forms[*next] == Form::Heading).collect()
        }
        (PieceKind::Other, Form::Item | Form::Text) => {
            let links = anchors::links(source).into_iter().filter(|link| link.path.is_empty());
            links.filter_map(|link| outline.anchors.target(&link.anchor)).collect()
        }
        _ => Vec::new(),
    }
}

fn is_a_plain_item(outline: &Outline, piece: usize) -> bool {
    outline.forms[piece] == Form::Item && outline.pieces[piece].kind != PieceKind::Divider
}

fn ends_a_title(form: &Form, level: usize) -> bool {
    match form {
        Form::Title(other) => *other <= level,
        _ => matches!(form, Form::Heading | Form::ClosingTag(_) | Form::Note),
    }
}

/// An opening tag is owned by its content, and its summary and its closing tag by the opening tag.
fn tie_tags(outline: &Outline, owners: &mut [Vec<usize>]) {
    let mut open: HashMap<&str, Vec<usize>> = HashMap::new();
    for (piece, form) in outline.forms.iter().enumerate() {
        match form {
            Form::OpeningTag(name) => open.entry(name).or_default().push(piece),
            Form::Summary => owners[piece].extend(open.get("details").and_then(|it| it.last())),
            Form::ClosingTag(name) => {
                let Some(opening) = open.get_mut(name.as_str()).and_then(Vec::pop) else {
                    continue;
                };
                owners[opening].extend((opening + 1..piece).filter(|it| is_content(outline, *it)));
                owners[piece].push(opening);
            }
            _ => {}
        }
    }
}

fn is_content(outline: &Outline, piece: usize) -> bool {
    let is_markup = matches!(
        outline.forms[piece],
        Form::Note | Form::Summary | Form::ClosingTag(_) | Form::HorizontalLine
    );
    !is_markup
}

/// The definition of a link or a footnote is owned by each piece that has its label in brackets.
fn tie_definitions(outline: &Outline, owners: &mut [Vec<usize>]) {
    static_regex!(LABEL, r"\[([^\[\]]+)\]");
    let mut definitions: HashMap<&str, usize> = HashMap::new();
    for (piece, form) in outline.forms.iter().enumerate() {
        if let Form::Definition(label) = form {
            definitions.entry(label).or_insert(piece);
        }
    }
    for piece in 0..outline.pieces.len() {
        for label in LABEL.captures_iter(outline.source(piece)) {
            match definitions.get(text::fold(&label[1]).as_str()) {
                Some(&definition) if definition != piece => owners[definition].push(piece),
                _ => {}
            }
        }
    }
}
