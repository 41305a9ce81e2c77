//! Expands YAML's merge keys (`<<`), and leaves every other value as it was written.
//!
//! The parser's own merge goes through typed values, which turns `3.10` into `3.1`.

use indexmap::IndexMap;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_yaml::Value;

pub const MERGE_KEY: &str = "<<";

/// The same document with no aliases and no merge keys.
pub fn expand(text: &str) -> serde_yaml::Result<String> {
    let shape: Value = serde_yaml::from_str(text)?;
    let document = Shaped(&shape).deserialize(serde_yaml::Deserializer::from_str(text))?;
    Ok(document.to_yaml())
}

enum Node {
    /// A number, a boolean or a null, letter for letter.
    Bare(String),
    Text(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

impl Node {
    /// Every entry has a line of its own, where an empty value is allowed.
    fn to_yaml(&self) -> String {
        let mut lines = Vec::new();
        match self {
            Self::Bare(written) => return written.clone(),
            Self::Text(text) => return super::scalar(text),
            Self::List(items) if items.is_empty() => return "[]".into(),
            Self::Map(entries) if entries.is_empty() => return "{}".into(),
            Self::List(items) => {
                lines.extend(items.iter().map(|item| format!("- {}", item.to_indented_yaml())));
            }
            Self::Map(entries) => {
                for (key, value) in entries {
                    lines.push(format!("? {}", super::scalar(key)));
                    lines.push(format!(": {}", value.to_indented_yaml()));
                }
            }
        }
        lines.join("\n")
    }

    fn to_indented_yaml(&self) -> String {
        self.to_yaml().replace('\n', "\n  ")
    }
}

/// Reads a node whose shape is already known, so that a scalar can be asked for as text.
struct Shaped<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for Shaped<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        match self.0 {
            Value::Sequence(_) => deserializer.deserialize_seq(self),
            Value::Mapping(_) => deserializer.deserialize_map(self),
            Value::String(_) => String::deserialize(deserializer).map(Node::Text),
            _ => String::deserialize(deserializer).map(Node::Bare),
        }
    }
}

impl<'de> Visitor<'de> for Shaped<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let mut list = Vec::new();
        for shape in self.0.as_sequence().into_iter().flatten() {
            list.extend(items.next_element_seed(Shaped(shape))?);
        }
        Ok(Node::List(list))
    }

    /// Merged entries stand where the merge key stood, and the map's own entries override them.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut entries = IndexMap::new();
        for (_, shape) in self.0.as_mapping().into_iter().flatten() {
            let Some(key) = map.next_key::<String>()? else { break };
            let value = map.next_value_seed(Shaped(shape))?;
            if key == MERGE_KEY {
                merge_into(&mut entries, value).map_err(A::Error::custom)?;
            } else {
                entries.insert(key, value);
            }
        }
        Ok(Node::Map(entries))
    }
}

fn merge_into(entries: &mut IndexMap<String, Node>, source: Node) -> Result<(), &'static str> {
    match source {
        Node::Map(merged) => {
            for (key, value) in merged {
                entries.entry(key).or_insert(value);
            }
            Ok(())
        }
        Node::List(sources) => sources.into_iter().try_for_each(|map| merge_into(entries, map)),
        Node::Bare(_) | Node::Text(_) => {
            Err("`<<` takes a map, such as `*defaults`, or a list of maps")
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::support::yaml::Source;
    use indexmap::IndexMap;

    fn merged(text: &str) -> Vec<(String, String)> {
        let source = Source { name: "f.yaml".into(), text: text.into() };
        let mut maps: IndexMap<String, IndexMap<String, String>> = source.parse().unwrap();
        maps.swap_remove("merged").unwrap().into_iter().collect()
    }

    #[test]
    fn values_keep_their_spelling() {
        for written in ["3.10", "0x1F", "1e3", "+5", "007", "True", "~", ""] {
            let found = merged(&format!("a: &a\n  v: {written}\nmerged: {{ <<: *a }}"));
            assert_eq!(found, [("v".into(), written.into())]);
        }
    }

    #[test]
    fn own_keys_win_and_the_order_is_as_written() {
        let text = "a: &a { x: 1, y: 1 }\nb: &b { <<: *a, z: 2 }\nc: &c { z: 3 }\n\
                    merged: { first: \"a\\nb\", <<: [*b, *c], y: own }";
        let found: Vec<String> = merged(text).iter().map(|(k, v)| format!("{k}={v}")).collect();
        assert_eq!(found, ["first=a\nb", "x=1", "y=own", "z=2"]);
    }
}
