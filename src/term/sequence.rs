//! The parts of one escape sequence.

use super::{BEL, ESC};

/// The family that an escape sequence belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceKind {
    /// ESC, intermediates and a final byte.
    Escape,
    Csi,
    Osc,
    Dcs,
    /// An APC, PM or SOS string.
    Private,
    /// SO or SI.
    Shift,
    /// An escape or CSI sequence that something else cut short.
    Broken,
    /// A string that was called off.
    Cancelled,
}

/// One escape sequence, as the scanner found it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sequence<'a> {
    pub kind: SequenceKind,
    /// All of it, or the start of one that is too long to keep.
    pub bytes: &'a [u8],
    pub len: u64,
}

impl<'a> Sequence<'a> {
    pub fn whole_csi(bytes: &'a [u8]) -> Self {
        Self { kind: SequenceKind::Csi, bytes, len: bytes.len() as u64 }
    }

    pub fn is_whole(&self) -> bool {
        self.bytes.len() as u64 == self.len
    }

    /// True for a well-formed SGR or erase-in-line: what coloured, scrolling output consists of.
    #[inline]
    pub fn is_line_styling(&self) -> bool {
        match (self.kind, self.bytes) {
            (SequenceKind::Csi, [ESC, b'[', params @ .., b'm' | b'K']) => {
                params.iter().all(|byte| (b'0'..=b';').contains(byte))
            }
            _ => false,
        }
    }

    /// True for a well-formed SGR.
    #[inline]
    pub fn is_style(&self) -> bool {
        self.bytes.ends_with(b"m") && self.is_line_styling()
    }

    pub fn csi(&self) -> Option<Csi<'a>> {
        if self.kind != SequenceKind::Csi || !self.is_whole() {
            return None;
        }
        let (&action, body) = self.bytes.split_last()?;
        let body = &body[body.iter().position(|&byte| byte == b'[')? + 1..];
        let (prefix, body) = match body {
            [prefix @ b'<'..=b'?', rest @ ..] => (*prefix, rest),
            _ => (0, body),
        };
        let (params, intermediate) = match body {
            [params @ .., intermediate @ 0x20..=0x2f] => (params, *intermediate),
            _ => (body, 0),
        };
        let in_order = params.iter().all(|byte| matches!(byte, b'0'..=b';' | ..0x20 | 0x7f));
        in_order.then_some(Csi { prefix, params, intermediate, action })
    }

    /// What follows ESC in an escape sequence.
    pub fn escape(&self) -> Option<&'a [u8]> {
        (self.kind == SequenceKind::Escape).then(|| &self.bytes[1..])
    }

    /// A string's content, without its opener and terminator.
    pub fn payload(&self) -> &'a [u8] {
        match self.bytes.get(2..).unwrap_or_default() {
            [payload @ .., ESC, b'\\'] | [payload @ .., BEL] | payload => payload,
        }
    }

    /// An OSC's number and the text after it.
    pub fn osc(&self) -> Option<(u16, &'a [u8])> {
        if self.kind != SequenceKind::Osc {
            return None;
        }
        let mut parts = self.payload().splitn(2, |&byte| byte == b';');
        let number = std::str::from_utf8(parts.next()?).ok()?.parse().ok()?;
        Some((number, parts.next().unwrap_or_default()))
    }

    /// Controls inside an escape or CSI sequence, which a terminal acts on as they come.
    pub fn embedded_controls(&self) -> impl Iterator<Item = u8> + 'a {
        let acts =
            matches!(self.kind, SequenceKind::Escape | SequenceKind::Csi | SequenceKind::Broken);
        let inside = if acts { self.bytes } else { &[] };
        inside.iter().copied().filter(|byte| (0x08..=0x0d).contains(byte))
    }
}

/// A control sequence. `prefix` and `intermediate` are 0 where there is none.
#[derive(Clone, Copy, Debug)]
pub struct Csi<'a> {
    pub prefix: u8,
    params: &'a [u8],
    pub intermediate: u8,
    pub action: u8,
}

impl<'a> Csi<'a> {
    /// What names the sequence, to match on.
    pub fn name(&self) -> (u8, u8, u8) {
        (self.prefix, self.intermediate, self.action)
    }

    /// Each parameter without its sub-parameters; 0 where it is left out.
    pub fn params(&self) -> impl Iterator<Item = u16> + 'a {
        self.params.split(|&byte| byte == b';').map(number)
    }

    /// The parameter at `index`, or `default` where it is left out or 0.
    pub fn param(&self, index: usize, default: u16) -> u16 {
        self.params().nth(index).filter(|&value| value != 0).unwrap_or(default)
    }

    pub fn sub_param(&self, index: usize, sub_index: usize) -> Option<u16> {
        let param = self.params.split(|&byte| byte == b';').nth(index)?;
        param.split(|&byte| byte == b':').nth(sub_index).map(number)
    }
}

fn number(text: &[u8]) -> u16 {
    let digits = text.iter().take_while(|&&byte| byte != b':').filter(|byte| byte.is_ascii_digit());
    digits.fold(0, |sum: u16, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
}
