//! Scrolling and searching one session's kept output.

use std::ops::Range;

use crossterm::event::KeyCode;
use regex::{Regex, RegexBuilder};
use unicode_width::UnicodeWidthChar;

use super::state::edit;
use crate::client::SessionRef;
use crate::protocol::{Size, printable_lines};

/// The text, the scroll position and the search.
#[derive(Debug, PartialEq)]
pub struct Reader {
    pub session: SessionRef,
    /// `None` until it has been fetched.
    text: Option<String>,
    /// The start of the output has left the buffer.
    pub is_cut: bool,
    /// The room that there is for `rows`, which are `text` wrapped to that.
    size: Size,
    rows: Vec<Range<usize>>,
    top: usize,
    pub search: String,
    pub is_typing: bool,
    /// Where in `text` the search is found, and which of those was gone to last.
    matches: Vec<Range<usize>>,
    current: usize,
}

impl Reader {
    pub fn new(session: SessionRef, size: Size) -> Self {
        let (text, is_cut, rows, top, search, is_typing, matches, current) = Default::default();
        Self { session, text, is_cut, size, rows, top, search, is_typing, matches, current }
    }

    /// While it is, the text may be renewed with no harm.
    pub fn is_following(&self) -> bool {
        self.top == self.last_top() && self.search.is_empty()
    }

    pub fn is_loaded(&self) -> bool {
        self.text.is_some()
    }

    pub fn load(&mut self, text: &str, is_cut: bool) {
        if self.is_following() || !self.is_loaded() {
            (self.text, self.is_cut) = (Some(printable_lines(text)), is_cut);
            self.wrap();
            self.top = self.last_top();
            self.find();
        }
    }

    pub fn resize(&mut self, size: Size) {
        if size != self.size {
            let (was_at_end, first) =
                (self.top == self.last_top(), self.rows.get(self.top).map_or(0, |row| row.start));
            self.size = size;
            self.wrap();
            self.top =
                if was_at_end { self.last_top() } else { self.row_of(first).min(self.last_top()) };
        }
    }

    fn wrap(&mut self) {
        self.rows.clear();
        let (text, mut start, mut used) = (self.text.as_deref().unwrap_or_default(), 0, 0);
        for (at, character) in text.char_indices() {
            let width = character.width().unwrap_or(0);
            if character == '\n' || used + width > usize::from(self.size.cols) {
                self.rows.push(start..at);
                (start, used) = (at + usize::from(character == '\n'), 0);
            }
            used += width;
        }
        self.rows.extend((start < text.len()).then_some(start..text.len()));
    }

    fn last_top(&self) -> usize {
        self.rows.len().saturating_sub(self.size.rows.into())
    }

    fn row_of(&self, at: usize) -> usize {
        self.rows.partition_point(|row| row.start <= at).saturating_sub(1)
    }

    /// False if the reader is to be closed.
    pub fn press(&mut self, code: KeyCode) -> bool {
        use KeyCode::{Char, Down, End, Enter, Esc, Home, PageDown, PageUp, Up};
        let page = self.size.rows as isize;
        match (code, self.is_typing) {
            (Enter, true) => self.is_typing = false,
            (Esc, _) if self.is_typing || !self.search.is_empty() => self.start_search(false),
            (_, true) => {
                edit(&mut self.search, code);
                self.find();
            }
            (Esc | Char('q' | 'o'), _) => return false,
            (Char('/'), _) => self.start_search(true),
            (Char('n'), _) => self.go_to_match(self.current + self.matches.len().saturating_sub(1)),
            (Char('N'), _) => self.go_to_match(self.current + 1),
            (Up | Char('k'), _) => self.scroll(-1),
            (Down | Char('j'), _) => self.scroll(1),
            (PageUp | Char('b'), _) => self.scroll(-page),
            (PageDown | Char(' '), _) => self.scroll(page),
            (Home | Char('g'), _) => self.scroll(isize::MIN),
            (End | Char('G'), _) => self.scroll(isize::MAX),
            _ => {}
        }
        true
    }

    fn scroll(&mut self, by: isize) {
        self.top = self.top.saturating_add_signed(by).min(self.last_top());
    }

    fn start_search(&mut self, is_typing: bool) {
        (self.search, self.matches, self.is_typing) = (String::new(), Vec::new(), is_typing);
    }

    /// It goes to the latest match. A search with no capitals matches any case.
    fn find(&mut self) {
        let has_capitals = self.search.contains(char::is_uppercase);
        let pattern =
            RegexBuilder::new(&regex::escape(&self.search)).case_insensitive(!has_capitals).build();
        let text = self.text.as_deref().unwrap_or_default();
        let find_all =
            |pattern: Regex| pattern.find_iter(text).map(|found| found.range()).collect();
        self.matches =
            pattern.ok().filter(|_| !self.search.is_empty()).map(find_all).unwrap_or_default();
        self.go_to_match(self.matches.len().saturating_sub(1));
    }

    /// Past the last comes the first.
    fn go_to_match(&mut self, index: usize) {
        let Some(index) = index.checked_rem(self.matches.len()) else { return };
        let (row, height) = (self.row_of(self.matches[index].start), usize::from(self.size.rows));
        self.current = index;
        if !(self.top..self.top + height).contains(&row) {
            self.top = row.saturating_sub(height / 2).min(self.last_top());
        }
    }

    /// The last row that shows, and how many there are.
    pub fn position(&self) -> (usize, usize) {
        (self.rows.len().min(self.top + usize::from(self.size.rows)), self.rows.len())
    }

    /// The match that was gone to last, from 1, and how many there are.
    pub fn match_position(&self) -> (usize, usize) {
        (self.matches.len().min(self.current + 1), self.matches.len())
    }

    /// Each row that shows, in pieces.
    pub fn visible(&self) -> impl Iterator<Item = Vec<(&str, StyledPiece)>> {
        let text = self.text.as_deref().unwrap_or_default();
        self.rows[self.top..self.position().0].iter().map(move |row| {
            let (mut pieces, mut at) = (Vec::new(), row.start);
            let first = self.matches.partition_point(|found| found.end <= row.start);
            for (index, found) in
                (first..).zip(&self.matches[first..]).take_while(|(_, found)| found.start < row.end)
            {
                let (start, end) = (found.start.max(at), found.end.min(row.end));
                let kind = if index == self.current {
                    StyledPiece::CurrentMatch
                } else {
                    StyledPiece::Match
                };
                pieces.extend([(&text[at..start], StyledPiece::Plain), (&text[start..end], kind)]);
                at = end;
            }
            pieces.push((&text[at..row.end], StyledPiece::Plain));
            pieces
        })
    }
}

/// How a part of a row is highlighted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StyledPiece {
    Plain,
    Match,
    CurrentMatch,
}
