//! Typed access to a JSON object's fields, with errors that name a field and never its value.

use indexmap::IndexMap;
use reax_protocol::python_json::{self, EncodeError};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::jsonl::Problem;
use crate::taxonomy::Named;

/// As in Python, a repeated key keeps its first place and its last value.
pub(crate) struct Fields<'a>(IndexMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str) -> Result<Self, Problem> {
        serde_json::from_str(json).map(Self).map_err(|error| {
            if error.is_data() {
                Problem::NotAnObject
            } else {
                Problem::Syntax(error.column())
            }
        })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(key, value)| (key.as_str(), *value))
    }

    pub fn raw(&self, name: &str) -> Option<&'a RawValue> {
        self.0.get(name).copied()
    }

    /// Whether the field is there and not null.
    pub fn has(&self, name: &str) -> bool {
        self.raw(name).is_some_and(|value| value.get() != "null")
    }

    /// `rule` completes the sentence "the field must be".
    pub fn get<T: Deserialize<'a>>(&self, name: &'static str, rule: &str) -> Result<T, Problem> {
        let value = self.raw(name).ok_or(Problem::Missing(name))?;
        serde_json::from_str(value.get()).map_err(|_| Problem::invalid(name, rule))
    }

    pub fn checked<T: Deserialize<'a>>(
        &self,
        name: &'static str,
        rule: &str,
        holds: impl FnOnce(&T) -> bool,
    ) -> Result<T, Problem> {
        Some(self.get(name, rule)?)
            .filter(holds)
            .ok_or_else(|| Problem::invalid(name, rule))
    }

    pub fn string(&self, name: &'static str) -> Result<String, Problem> {
        self.checked(name, "a non-empty string", |text: &String| !text.is_empty())
    }

    /// A boolean that is false unless given.
    pub fn flag(&self, name: &'static str) -> Result<bool, Problem> {
        if self.has(name) {
            self.get(name, "true or false")
        } else {
            Ok(false)
        }
    }

    pub fn object(&self, name: &'static str) -> Result<Fields<'a>, Problem> {
        self.get(name, "an object").map(Fields)
    }

    pub fn named<T: Named>(&self, name: &'static str) -> Result<T, Problem> {
        T::from_name(&self.string(name)?).ok_or_else(|| not_one_of::<T>(name))
    }

    /// The field as prompt text, or `absent`. Arrow writes an absent field as null.
    pub fn text_or(&self, name: &'static str, absent: &str) -> Result<String, Problem> {
        self.raw(name)
            .filter(|_| self.has(name))
            .map_or_else(|| Ok(absent.to_owned()), |value| text(name, value))
    }

    pub fn allow_only(&self, names: &[&'static str]) -> Result<(), Problem> {
        if self.iter().all(|(key, _)| names.contains(&key)) {
            Ok(())
        } else {
            Err(Problem::UnknownKey(names.to_vec()))
        }
    }
}

pub(crate) fn not_one_of<T: Named>(field: &'static str) -> Problem {
    let names: Vec<_> = T::ALL.iter().map(|member| member.name()).collect();
    Problem::invalid(field, format!("one of {}", names.join(", ")))
}

pub(crate) fn text(field: &'static str, value: &RawValue) -> Result<String, Problem> {
    python_json::text(value).map_err(|error| unencodable(field, &error))
}

pub(crate) fn encoded(field: &'static str, value: &RawValue) -> Result<String, Problem> {
    python_json::encode(value).map_err(|error| unencodable(field, &error))
}

fn unencodable(field: &'static str, error: &EncodeError) -> Problem {
    let rule = match error {
        EncodeError::TooDeep => format!("nested at most {} levels deep", python_json::MAX_DEPTH),
        EncodeError::Json(_) | EncodeError::Float(_) => "free of unpaired surrogates".to_owned(),
    };
    Problem::Invalid(field, rule)
}
