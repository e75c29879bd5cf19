//! Stored state from any bytes, for `crate::fuzz`. What is read must also be usable.

use super::journal::history;
use super::output::{Output, Snapshot};
use super::session::SavedInput;
use super::stored::handover::{self, HandoverLine};
use super::stored::{StoredSession, json_line, tokens};
use crate::os::memory::{Cell, Memory, Slot};
use crate::protocol::{SessionInfo, Size};
use crate::term::emulator::finish;

const CAPACITY: usize = 4096;

/// The close history, the tokens and the restart state.
pub fn files(bytes: &[u8]) {
    let show = |info: SessionInfo| drop(serde_json::to_vec(&info));
    history::latest(bytes).iter().for_each(|record| drop(json_line(record)));
    drop(tokens::parse(bytes));
    let Ok((_, lines)) = handover::read(bytes) else { return };
    for line in lines.flatten() {
        match line {
            HandoverLine::Kept { record, .. } => {
                StoredSession::of(&record).into_iter().for_each(|record| show(record.info))
            }
            HandoverLine::Closed(info) => show((*info).into()),
        }
    }
}

/// A session's memory. A checksum guards each cell, so the bytes are the cells' contents and then
/// the ring's, with a zero between each two.
pub fn memory(bytes: &[u8]) {
    let memory = Memory::shared(Output::ring_len(CAPACITY)).expect("there is memory");
    let parts: Vec<&[u8]> = bytes.splitn(5, |&byte| byte == 0).collect();
    let [sizes, checkpoint, scan, lines, printed] = parts[..] else { return };
    Output::new(&memory, CAPACITY, Size::DEFAULT).append(&printed[..printed.len().min(CAPACITY)]);
    let slots = [Slot::Sizes, Slot::Checkpoint, Slot::Scan, Slot::Lines];
    for (slot, content) in slots.into_iter().zip([sizes, checkpoint, scan, lines]) {
        Cell::new(&memory, slot).replace(&[content]);
    }
    let again = Memory::open(memory.fd().expect("it is shared")).expect("its header is sound");
    let Ok(mut output) = Output::recover(&again, CAPACITY) else { return };
    output.append(b"more\r\n");
    // A large screen takes too long to fuzz.
    if output.is_small() {
        let mut snapshot = finish(Snapshot::open(output.with_kept_lines()));
        finish(snapshot.full_replay(Size::DEFAULT, None));
        finish(snapshot.history_text(true));
    }
}

/// The cell of a session's memory that has its input.
pub fn input_log(bytes: &[u8]) {
    let memory = Memory::shared(Output::ring_len(CAPACITY)).expect("there is memory");
    let mut output = Output::new(&memory, CAPACITY, Size::DEFAULT);
    output.append(b"\x1b[5n and \x1b[6n");
    Cell::new(&memory, Slot::Input).replace(&[bytes]);
    let Ok(input) = SavedInput::recover(&memory) else { return };
    assert!(input.queued.len() <= bytes.len());
    input.queries.all(&output);
}
