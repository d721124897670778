//! JSON as Python's `json.dumps(value, ensure_ascii=False)` writes it, which models were trained on.
//!
//! Values arrive as raw text so that integers of any size and the order of keys survive.

use indexmap::IndexMap;
use serde_json::value::RawValue;

/// The deepest nesting of arrays and objects that is encoded.
pub const MAX_DEPTH: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    #[error("JSON is nested deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Float(#[from] std::num::ParseFloatError),
}

/// Encodes any value; a string gets quotes and escapes. This is the form of an item's state.
pub fn encode(value: &RawValue) -> Result<String, EncodeError> {
    let mut out = String::new();
    write_value(&mut out, value, MAX_DEPTH)?;
    Ok(out)
}

/// A string as it is, any other value encoded. This is the form of instructions and option texts.
pub fn text(value: &RawValue) -> Result<String, EncodeError> {
    if value.get().starts_with('"') {
        Ok(serde_json::from_str(value.get())?)
    } else {
        encode(value)
    }
}

/// Python's `repr` of a float, with `json`'s names for the non-finite ones.
pub fn float(value: f64) -> String {
    if value.is_nan() {
        return "NaN".into();
    }
    if value.is_infinite() {
        return if value < 0.0 { "-Infinity" } else { "Infinity" }.into();
    }
    // `Debug` has Python's digits and switches to an exponent at the same magnitudes.
    let shortest = format!("{value:?}");
    match shortest.split_once('e') {
        None => shortest,
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(magnitude) => format!("{digits}e-{magnitude:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
    }
}

fn write_value(out: &mut String, value: &RawValue, depth_left: usize) -> Result<(), EncodeError> {
    let raw = value.get();
    let deeper = || depth_left.checked_sub(1).ok_or(EncodeError::TooDeep);
    match raw.bytes().next() {
        Some(b'{') => {
            let depth_left = deeper()?;
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(raw)?;
            out.push('{');
            for (index, (key, field)) in fields.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                out.push_str(&serde_json::to_string(key)?);
                out.push_str(": ");
                write_value(out, field, depth_left)?;
            }
            out.push('}');
        }
        Some(b'[') => {
            let depth_left = deeper()?;
            let elements: Vec<&RawValue> = serde_json::from_str(raw)?;
            out.push('[');
            for (index, element) in elements.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_value(out, element, depth_left)?;
            }
            out.push(']');
        }
        Some(b'"') => out.push_str(&serde_json::to_string(&text(value)?)?),
        Some(b'-' | b'0'..=b'9') if raw.contains(['.', 'e', 'E']) => {
            out.push_str(&float(raw.parse()?));
        }
        _ if raw == "-0" => out.push('0'),
        _ => out.push_str(raw),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(source: &str) -> Result<String, EncodeError> {
        encode(serde_json::from_str(source)?)
    }

    #[test]
    fn floats_take_pythons_form() {
        let source = "[2.50,1E3,0.0001,0.00001,1e16,9999999999999998.0,-0.0,1.5e-300,1e999]";
        let expected =
            "[2.5, 1000.0, 0.0001, 1e-05, 1e+16, 9999999999999998.0, -0.0, 1.5e-300, Infinity]";
        assert_eq!(encoded(source).unwrap(), expected);
    }

    #[test]
    fn integers_are_exact_at_any_size() {
        let source = "[12345678901234567890123, -0, -7]";
        assert_eq!(encoded(source).unwrap(), "[12345678901234567890123, 0, -7]");
    }

    #[test]
    fn a_repeated_key_keeps_its_first_place_and_last_value() {
        assert_eq!(
            encoded(r#"{"b":1,"a":2,"b":3}"#).unwrap(),
            r#"{"b": 3, "a": 2}"#
        );
    }

    #[test]
    fn only_quotes_backslashes_and_controls_are_escaped() {
        let source = r#""\u00e9\/\u007f\b\f\t\r\u001F\\""#;
        assert_eq!(
            encoded(source).unwrap(),
            "\"é/\u{7f}\\b\\f\\t\\r\\u001f\\\\\""
        );
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(encoded(&nested(MAX_DEPTH)).is_ok());
        assert!(matches!(
            encoded(&nested(MAX_DEPTH + 1)),
            Err(EncodeError::TooDeep)
        ));
    }
}
