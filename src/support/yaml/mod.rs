//! The one place that reads YAML: strict, bounded, and with errors that show file, line and fix.

mod comments;
mod merge;

pub use comments::Comments;

use crate::support::text;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Error, Result, anyhow};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde::{Deserialize, Serialize};
use std::{cell::Cell, collections::HashSet, fmt, marker::PhantomData, path::Path};

/// What a file may hold once its aliases are expanded: each value costs its length plus 32.
const MAX_EXPANDED_BYTES: usize = 64 << 20;
const MAX_NESTING: usize = 100;

/// A YAML file, kept so that later validation can point at a line.
#[derive(Debug, Clone, Default)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path, name: &str) -> Result<Self> {
        Ok(Self { name: name.to_owned(), text: text::read(path, name)? })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.refuse_deep_brackets()?;
        let syntax = |error: serde_yaml::Error| {
            self.error_at(error.location().map(|at| at.index()), &explain(&error.to_string()))
        };
        let (spent, merges) = (Cell::new(0), Cell::new(false));
        let survey = Survey { spent: &spent, merges: &merges };
        survey.deserialize(serde_yaml::Deserializer::from_str(&self.text)).map_err(syntax)?;
        if !merges.get() {
            return serde_yaml::from_str(&self.text).map_err(syntax);
        }
        let merged = merge::expand(&self.text).map_err(syntax)?;
        serde_path_to_error::deserialize(serde_yaml::Deserializer::from_str(&merged)).map_err(|e| {
            let keys: Vec<String> =
                e.path().iter().map(|key| key.to_string().replace(['[', ']'], "")).collect();
            self.error(&keys, &explain(&e.inner().to_string()))
        })
    }

    /// An error about the value that `keys` (names and list positions) lead to.
    pub fn error<S: AsRef<str>>(&self, keys: &[S], message: &str) -> Error {
        self.error_at(self.offset(keys), message)
    }

    /// The line of the value that `keys` lead to.
    pub fn line<S: AsRef<str>>(&self, keys: &[S]) -> usize {
        self.text[..self.offset(keys).unwrap_or(0)].matches('\n').count() + 1
    }

    fn offset<S: AsRef<str>>(&self, keys: &[S]) -> Option<usize> {
        let keys: Vec<&str> = keys.iter().map(AsRef::as_ref).collect();
        let found = Find(&keys).deserialize(serde_yaml::Deserializer::from_str(&self.text));
        found.err()?.location().map(|at| self.text.floor_char_boundary(at.index()))
    }

    fn error_at(&self, offset: Option<usize>, message: &str) -> Error {
        let start = self.text.floor_char_boundary(offset.unwrap_or(0));
        let word = self.text[start..].find([' ', '\n', ':', ',']).unwrap_or(0);
        let line = self.text[self.text[..start].rfind('\n').map_or(0, |end| end + 1)..]
            .lines()
            .next()
            .unwrap_or_default();
        let line_above = self.text[..start].rsplit('\n').nth(1).unwrap_or_default();
        let message = match line {
            _ if line.starts_with("```") => {
                "this is Markdown's code fence; remove both ``` lines".into()
            }
            _ if line.contains('\u{a0}') => format!(
                "{message}; this line holds a no-break space, which YAML takes for a letter"
            ),
            _ if line_above.contains('\u{a0}') => {
                format!(
                    "{message}; the line above holds a no-break space, which YAML takes for a letter"
                )
            }
            _ => message.to_owned(),
        };
        let snippet = Snippet::source(&self.text)
            .path(&self.name)
            .annotation(AnnotationKind::Primary.span(start..start + word));
        let report = [Level::ERROR.primary_title(message).element(snippet)];
        let shown = Renderer::plain().term_width(100).render(&report);
        anyhow!("{}", shown.trim_start_matches("error: "))
    }

    /// The scanner takes quadratic time on a long run of opening brackets.
    fn refuse_deep_brackets(&self) -> Result<()> {
        let mut depth = 0usize;
        for (offset, byte) in self.text.bytes().enumerate() {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_NESTING * 20 {
                let message = format!("nested deeper than the limit of {MAX_NESTING} levels");
                return Err(self.error_at(Some(offset), &message));
            }
        }
        Ok(())
    }
}

pub fn to_string(value: &impl Serialize) -> Result<String> {
    Ok(serde_yaml::to_string(value)?)
}

/// Text as one YAML value, on one line, that is safe inside `{ }` too.
pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || " -_./".contains(c));
    if is_plain && to_string(&text).is_ok_and(|written| written.trim_end() == text) {
        return text.to_owned();
    }
    let json = serde_json::Value::from(text).to_string();
    json.chars()
        .map(|c| {
            if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}') {
                format!("\\u{:04x}", c as u32)
            } else {
                c.into()
            }
        })
        .collect()
}

/// Rewords the parser's message so that it names the fix.
fn explain(message: &str) -> String {
    let place = regex::Regex::new(r" at (line \d+ column|position) \d+").expect("a valid regex");
    let message = place.replace_all(message, "");
    for (raw, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((_, rest)) = message.split_once(raw) {
            let mut names = rest.split('`').step_by(2);
            let name = names.next().unwrap_or_default();
            return format!("unknown {noun} `{name}`; {}", text::suggest(name, names));
        }
    }
    let hints = [
        ("cannot start any token", "indent with spaces, and quote text that starts with a symbol"),
        ("tab character", "indent with spaces"),
        ("mapping values are not allowed", "quote text that holds `: `"),
        ("unknown escape", "put a regex in single quotes"),
        ("scanning an alias", "quote a glob that starts with `*`"),
        ("more than one document", "remove the second `---`"),
        ("expected f64", "write a plain number, with no unit; times are in seconds"),
        ("expected u64", "write a whole number, with no unit; sizes are in bytes"),
        ("expected a sequence", "write a list, such as [./agent.sh, --fast]"),
        ("recursion limit", "the limit is 100 levels"),
    ];
    match hints.iter().find(|(symptom, _)| message.contains(symptom)) {
        Some((_, fix)) => format!("{message}; {fix}"),
        None => message.replace("missing field", "missing key"),
    }
}

/// A first pass that refuses repeated keys and runaway aliases, and notices merge keys.
#[derive(Clone, Copy)]
struct Survey<'a> {
    spent: &'a Cell<usize>,
    merges: &'a Cell<bool>,
}

impl Survey<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.spent.set(self.spent.get() + bytes + 32);
        if self.spent.get() > MAX_EXPANDED_BYTES {
            return Err(E::custom("this file expands past the limit of 64 MiB; use fewer aliases"));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Survey<'_> {
    type Value = ();
    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E: de::Error>(self $(, _: $kind)?) -> Result<(), E> { self.spend(0) })*
    };
}

impl<'de> Visitor<'de> for Survey<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("plain YAML; quote text that starts with `!`")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    visit_scalars!(visit_i128(i128), visit_u128(u128), visit_unit(), visit_none());

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        self.spend(0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = map.next_key_seed(NewKey(&seen))? {
            self.spend(key.len())?;
            self.merges.set(self.merges.get() || key == merge::MERGE_KEY);
            seen.insert(key);
            map.next_value_seed(self)?;
        }
        self.spend(0)
    }
}

struct NewKey<'a>(&'a HashSet<String>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;
    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.0.contains(key) {
            return Err(E::custom(format!("duplicate key `{key}`; rename or remove one")));
        }
        Ok(key.to_owned())
    }
}

/// Walks to a value and fails there: the parser's errors are its only source of positions.
struct Find<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Find<'_> {
    type Value = ();
    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Find<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let Some(position) = self.0.first().and_then(|key| key.parse::<usize>().ok()) {
            for _ in 0..position {
                items.next_element::<IgnoredAny>()?;
            }
            items.next_element_seed(Find(&self.0[1..]))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let (Some(wanted), Some(key)) = (self.0.first(), map.next_key::<String>()?) {
            if key == *wanted {
                map.next_value_seed(Find(&self.0[1..]))?;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Err(de::Error::custom("here"))
    }
}

/// Reads a map in its written form and converts it. Converting inside the visitor gives an error
/// this map's position in the file, and not that of the list around it.
pub fn converted<'de, D: de::Deserializer<'de>, W: Deserialize<'de>, T>(
    deserializer: D,
    expecting: &'static str,
    convert: fn(W) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Converter<W, T>(&'static str, fn(W) -> Result<T, String>);
    impl<'de, W: Deserialize<'de>, T> Visitor<'de> for Converter<W, T> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str(self.0)
        }
        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            self.1(W::deserialize(de::value::MapAccessDeserializer::new(map))?)
                .map_err(de::Error::custom)
        }
    }
    deserializer.deserialize_map(Converter(expecting, convert))
}

/// A list that may be written as its only item.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Many<T>(pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for Many<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Vec<T>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text or a list")
            }
            fn visit_unit<E>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(de::value::StrDeserializer::new(text))?])
            }
            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }
        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

impl<T: schemars::JsonSchema> schemars::JsonSchema for Many<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let item = generator.subschema_for::<T>();
        schemars::json_schema!({ "anyOf": [item, { "type": "array", "items": item }] })
    }
}

/// People write a single value where a list is meant.
pub fn one_or_many(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
