//! What the marks that our scripts print among a command's output have in common.

/// It is in no UTF-8 text, so only binary output can end in what may be the start of a mark.
pub const FIRST_BYTE: u8 = 0xf5;

/// Where the end of `bytes` begins that may yet become `mark`, which has [`FIRST_BYTE`] only at its start.
pub fn unfinished_start(bytes: &[u8], mark: &[u8]) -> Option<usize> {
    memchr::memrchr(FIRST_BYTE, bytes).filter(|&at| mark.starts_with(&bytes[at..]))
}
