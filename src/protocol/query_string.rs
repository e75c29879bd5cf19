//! Query strings, with errors that name the parameter.

use std::fmt::Display;
use std::str::FromStr;

use super::{ApiError, DEFAULT_SESSION, Target, bad_request};

/// The decoded names and values, in order.
pub struct QueryString(Vec<(String, String)>);

impl QueryString {
    pub fn parse(text: &str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// An empty value counts as none: that is what a form or a template gives for "unset".
    pub fn text(&self, name: &str) -> Option<String> {
        self.all(name).last().filter(|value| !value.is_empty()).map(Into::into)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, ApiError> {
        self.parsed_with(name, str::parse)
    }

    pub fn parsed_with<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, ApiError> {
        let parsed = self.text(name).map(|value| parse(&value)).transpose();
        parsed.map_err(|why| bad_parameter(name, why))
    }

    /// For a parameter that may be repeated.
    pub fn all_parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>, ApiError> {
        self.all(name).map(|value| value.parse().map_err(|why| bad_parameter(name, why))).collect()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, ApiError> {
        self.parsed_with(name, |value| match value {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err("write 1 or 0"),
        })
    }

    pub fn is_on(&self, name: &str) -> Result<bool, ApiError> {
        Ok(self.flag(name)? == Some(true))
    }

    pub fn target(&self) -> Result<Target, ApiError> {
        let box_name =
            self.text("box").ok_or_else(|| bad_request("the parameter box is missing"))?;
        let session = self.text("session");
        Ok(Target::new(&box_name, session.as_deref().unwrap_or(DEFAULT_SESSION))?)
    }
}

fn bad_parameter(name: &str, why: impl Display) -> ApiError {
    bad_request(format!("bad parameter {name}: {why}"))
}

/// Encodes the pairs that have a value.
pub fn encode_query<'a>(pairs: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    let pairs = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
