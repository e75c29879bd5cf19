//! What a terminal remembers that boxterm itself has no use for: any other mode, the working
//! directory, the pointer's shape and so on. Each is kept as the sequence that set it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::term::{Kind, Sequence};

/// More are ignored.
const MAX_SETTINGS: usize = 64;
/// A terminal is taken to start with any other mode off.
const INITIALLY_ON: [&str; 7] = ["?2", "?8", "?1034", "?1035", "?1070", "12", "34"];
/// To set one again would clear the screen, or leave the terminal unable to read what follows.
const ONLY_UNDONE: [&str; 3] = ["?2", "?3", "?38"];
const SHIFT: &str = "ESC shift";

/// How each OSC that is remembered begins, and the one that undoes it. The user's own shell announces
/// its directory again by itself.
const STRINGS: [(&str, Option<&str>); 16] = [
    ("1;", None),
    ("7;", None),
    ("9;4;", Some("9;4;0")),
    ("9;9;", None),
    ("13;", Some("113")),
    ("14;", Some("114")),
    ("15;", Some("115")),
    ("16;", Some("116")),
    ("17;", Some("117")),
    ("18;", Some("118")),
    ("19;", Some("119")),
    ("22;", Some("22;")),
    ("633;P;Cwd=", None),
    ("1337;CurrentDir=", None),
    ("1337;RemoteHost=", None),
    ("1337;SetBadgeFormat=", Some("1337;SetBadgeFormat=")),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Setting {
    set: String,
    undo: String,
}

/// Those that are not as a terminal starts. A name begins with `OSC` for a string, and with `ESC` for
/// what changes how characters are drawn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OtherSettings(BTreeMap<String, Setting>);

impl OtherSettings {
    /// `mark` is `?` for a private mode, and otherwise empty.
    pub fn set_mode(&mut self, mark: &str, mode: u16, on: bool) {
        let name = format!("{mark}{mode}");
        let sequence = |on| match (name.as_str(), on) {
            ("?2", true) => "\x1b<".into(),
            _ => format!("\x1b[{name}{}", if on { 'h' } else { 'l' }),
        };
        self.put(&name, sequence(on), sequence(INITIALLY_ON.contains(&name.as_str())));
    }

    pub fn private_mode(&self, mode: u16) -> bool {
        let name = format!("?{mode}");
        self.0.contains_key(&name) != INITIALLY_ON.contains(&name.as_str())
    }

    pub fn apply(&mut self, sequence: &Sequence<'_>) {
        let text = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, "");
        let mut put = |name: &str, undo: &str| {
            self.put(name, format!("\x1b{}", text(sequence.bytes)), format!("\x1b{undo}"))
        };
        match (sequence.csi().map(|csi| (csi.name(), csi.param(0, 0))), sequence.escape()) {
            (Some(((b'>', 0, b'm'), resource @ (1..=3 | 5..))), _) => {
                put(&format!(">{resource}m"), &format!("[>{resource}m"))
            }
            (Some(((b'>', 0, b's'), _)), _) => put("shift and mouse", "[>0s"),
            (Some(((b'>', 0, b'p'), _)), _) => put("pointer", "[>1p"),
            (Some(((0, b'"', b'q'), _)), _) => put("ESC protection", "[0\"q"),
            (Some(((0, b'!', b'p'), _)), _) => self.0.retain(|name, _| !name.starts_with("ESC")),
            (_, Some(b" F" | b" G")) => put("8-bit replies", " F"),
            (_, Some(b"%@" | b"%G")) => put("ESC encoding", "%G"),
            // The emulator has line drawing in these two.
            (_, Some(&[set @ (b'(' | b')'), b'0'])) => {
                self.0.remove(&format!("ESC {}", char::from(set)));
            }
            (_, Some(&[set @ b'('..=b'+', ..])) => {
                put(&format!("ESC {}", char::from(set)), &format!("{}B", char::from(set)))
            }
            (_, Some(b"n" | b"o")) => {
                self.put(SHIFT, format!("\x1b{}", text(sequence.bytes)), "\x0f".into())
            }
            (_, Some(b"<")) => self.set_mode("?", 2, true),
            (_, Some(b"c")) => self.0.retain(|name, _| name.starts_with("OSC")),
            _ if sequence.kind == Kind::Shift => drop(self.0.remove(SHIFT)),
            _ => {
                let Some((start, undo)) = string_of(sequence) else { return };
                let osc = |payload: &str| format!("\x1b]{payload}\x1b\\");
                let (set, undo) = (osc(&text(sequence.payload())), undo.map(osc));
                self.put(&format!("OSC {start}"), set, undo.unwrap_or_default());
            }
        }
    }

    fn put(&mut self, name: &str, set: String, undo: String) {
        self.0.remove(name);
        if set != undo && self.0.len() < MAX_SETTINGS {
            self.0.insert(name.into(), Setting { set, undo });
        }
    }

    /// Keeps those that have no say in where or how characters are drawn.
    pub fn forget_drawing(&mut self) {
        self.0.retain(|name, _| {
            !name.starts_with("ESC") && name != "?69" && !ONLY_UNDONE.contains(&name.as_str())
        });
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let settings = self.0.iter().filter(|(name, _)| !ONLY_UNDONE.contains(&name.as_str()));
        settings.for_each(|(_, setting)| out.extend(setting.set.bytes()));
    }

    pub fn write_undo(&self, out: &mut Vec<u8>) {
        self.0.values().for_each(|setting| out.extend(setting.undo.bytes()));
    }
}

/// True for an OSC that sets something which lasts, or undoes that.
pub fn is_remembered(sequence: &Sequence<'_>) -> bool {
    string_of(sequence).is_some()
}

fn string_of(sequence: &Sequence<'_>) -> Option<(&'static str, Option<&'static str>)> {
    let payload = sequence.payload();
    let is_query = payload.windows(2).any(|pair| pair == b";?");
    if sequence.kind != Kind::Osc || !sequence.is_whole() || is_query {
        return None;
    }
    STRINGS.into_iter().find(|(start, undo)| {
        payload.starts_with(start.as_bytes()) || undo.is_some_and(|undo| payload == undo.as_bytes())
    })
}
