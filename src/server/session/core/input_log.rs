//! The state of a session's input, in shared memory: what is queued, how much each client has sent,
//! which queries are owed an answer, and how far each run has got. These change together, so each
//! change is one entry of a log.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clients::InputCount;
use super::input::{InputQueue, TypedLine};
use super::outage::SavedHeldKeys;
use super::runs::SavedRuns;
use crate::os::memory::{Cell, MAX_OFFSET, Memory, Slot, Word, damaged};
use crate::protocol::Offset;
use crate::server::output::{AskedQuery, Output};
use crate::server::stored::json_line;

/// The log is begun afresh when it is this much longer than twice what it needs to hold.
const SLACK: usize = 2048;

/// It is stored as a line of JSON, and then `len` bytes that were queued.
#[derive(Default, Serialize, Deserialize)]
struct InputEntry {
    /// How many bytes were ever queued before these.
    at: u64,
    len: usize,
    typed: u64,
    /// Those that have changed.
    counts: Vec<InputCount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    queries: Option<OpenQueries>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    typing: Option<TypedLine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    runs: Option<SavedRuns>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outage: Option<SavedHeldKeys>,
}

/// What goes with the input. An entry has each part only if that has changed.
#[derive(Clone, Default, PartialEq)]
pub struct InputContext {
    pub queries: OpenQueries,
    pub typing: TypedLine,
    pub runs: SavedRuns,
    pub outage: SavedHeldKeys,
}

/// The queries that are owed an answer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenQueries {
    /// In order.
    pub open: Vec<AskedQuery>,
    /// Any in the output after this offset are, too.
    pub seen_to: Offset,
}

impl OpenQueries {
    pub fn all(self, output: &Output) -> Vec<AskedQuery> {
        [self.open, output.queries_after(self.seen_to)].concat()
    }
}

/// What a log comes to.
#[derive(Default)]
pub struct SavedInput {
    /// How many bytes were ever queued before `queued`.
    pub start: u64,
    pub queued: Vec<u8>,
    pub typed: u64,
    /// The longest away first.
    pub counts: Vec<InputCount>,
    pub queries: OpenQueries,
    /// `None` from a release that did not follow it.
    pub typing: Option<TypedLine>,
    pub runs: SavedRuns,
    pub outage: SavedHeldKeys,
    /// The last server died while it wrote this many bytes to the shell. They count as written, since
    /// to type them twice would be worse.
    pub in_doubt: u64,
}

impl SavedInput {
    pub fn recover(memory: &Arc<Memory>) -> io::Result<Self> {
        let (log, mut saved) = (Cell::new(memory, Slot::Input).read()?, Self::default());
        let mut rest = &log[..];
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let entry: InputEntry = serde_json::from_slice(&rest[..end])?;
            if entry.at.max(entry.typed) >= MAX_OFFSET {
                return Err(damaged("its input"));
            }
            let bytes;
            (bytes, rest) =
                rest[end + 1..].split_at_checked(entry.len).ok_or_else(|| damaged("its input"))?;
            saved.add(entry, bytes);
        }
        let written = memory.get(Word::InputWriting);
        let done = written.saturating_sub(saved.start).min(saved.queued.len() as u64);
        saved.queued.drain(..done as usize);
        saved.start += done;
        saved.in_doubt = written.saturating_sub(memory.get(Word::InputWritten));
        Ok(saved)
    }

    fn add(&mut self, entry: InputEntry, bytes: &[u8]) {
        if entry.at != self.start + self.queued.len() as u64 {
            (self.start, self.queued) = (entry.at, Vec::new());
        }
        self.queued.extend(bytes);
        self.typed = entry.typed;
        for count in entry.counts {
            self.counts.retain(|other| other.name != count.name);
            self.counts.push(count);
        }
        if let Some(queries) = entry.queries {
            self.queries = queries;
        }
        self.outage = entry.outage.unwrap_or(self.outage);
        self.typing = entry.typing.or(self.typing);
        if let Some(runs) = entry.runs {
            self.runs = runs;
        }
    }
}

/// The writer of that state.
pub struct InputLog {
    memory: Arc<Memory>,
    cell: Cell,
    /// How many bytes had ever been queued at the last entry. `None` before the first.
    end: Option<u64>,
    context: InputContext,
    /// The length of the first entry's line.
    first_line: usize,
}

impl InputLog {
    pub fn new(memory: &Arc<Memory>) -> Self {
        let (cell, context) = (Cell::new(memory, Slot::Input), InputContext::default());
        Self { memory: memory.clone(), cell, end: None, context, first_line: 0 }
    }

    /// Adds what has changed. `all_counts` is for when it begins afresh.
    pub fn save(
        &mut self,
        input: &InputQueue,
        context: InputContext,
        changed_counts: Vec<InputCount>,
        all_counts: impl FnOnce() -> Vec<InputCount>,
    ) {
        let before = std::mem::replace(&mut self.context, context);
        let is_bloated = self.cell.len() > 2 * (self.first_line + input.queued().len()) + SLACK;
        if let Some(end) = self.end.replace(input.end()).filter(|_| !is_bloated) {
            let is_same = end == input.end() && before == self.context && changed_counts.is_empty();
            if is_same {
                return;
            }
            let (line, [front, back]) =
                encode(input, end, &self.context, Some(&before), changed_counts);
            if self.cell.append(&[&line, front, back]) {
                return;
            }
        }
        let (line, [front, back]) = encode(input, 0, &self.context, None, all_counts());
        self.cell.replace(&[&line, front, back]);
        self.first_line = line.len();
    }

    /// The shell has had all before `input`'s queue, and is about to be given `writing` more.
    pub fn mark_written(&self, input: &InputQueue, writing: usize) {
        self.memory.set(Word::InputWriting, input.start() + writing as u64);
        self.memory.set(Word::InputWritten, input.start());
    }
}

/// An entry for the bytes that are queued from the position `from` on.
fn encode<'a>(
    input: &'a InputQueue,
    from: u64,
    context: &InputContext,
    before: Option<&InputContext>,
    counts: Vec<InputCount>,
) -> (Vec<u8>, [&'a [u8]; 2]) {
    fn changed<T: Clone + PartialEq>(now: &T, before: Option<&T>) -> Option<T> {
        (Some(now) != before).then(|| now.clone())
    }
    let queries = changed(&context.queries, before.map(|before| &before.queries));
    let typing = changed(&context.typing, before.map(|before| &before.typing));
    let runs = changed(&context.runs, before.map(|before| &before.runs));
    let outage = changed(&context.outage, before.map(|before| &before.outage));
    let at = from.max(input.start());
    let (skip, (front, back)) = ((at - input.start()) as usize, input.queued().as_slices());
    let bytes = [&front[skip.min(front.len())..], &back[skip.saturating_sub(front.len())..]];
    let len = (input.end() - at) as usize;
    let entry = InputEntry { at, len, typed: input.typed(), counts, queries, typing, runs, outage };
    (json_line(&entry), bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn released_entries_are_still_read() {
        crate::testing::check_released::<super::InputEntry>(include_str!(
            "../../../../tests/formats/memory-1-input-log.jsonl"
        ));
    }
}
