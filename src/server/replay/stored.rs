//! A session's output as plain data, for a restart. The model travels as its dump.

use std::sync::Arc;

use super::model::Model;
use super::ring::Ring;
use super::snapshot::Snapshot;
use super::{Models, Output, batch_size};
use crate::server::stored::StoredOutput;
use crate::vt::Scanner;

impl Snapshot {
    pub fn store(&self) -> StoredOutput {
        let Output { capacity, first_size, ring, resizes, .. } = &self.output;
        StoredOutput {
            capacity: *capacity,
            start: self.start(),
            first_size: (*first_size).into(),
            dump: self.base().map(Model::dump).unwrap_or_default(),
            unfinished: self.first_scanner().unfinished(),
            bytes: ring.copy(self.start()..self.end()),
            resizes: resizes.iter().map(|&(at, size)| (at, size.into())).collect(),
        }
    }
}

impl Output {
    pub fn restore(stored: StoredOutput) -> Self {
        let (capacity, start, first_size) =
            (stored.capacity, stored.start, stored.first_size.into());
        let mut output = Self::new(capacity, first_size);
        if start > 0 {
            let mut base = Box::new(Model::new(first_size, 0));
            base.feed(&stored.dump);
            base.scanner = Scanner::restore(start, &stored.unfinished);
            output.ring = Ring::new(start, capacity + batch_size(capacity)).into();
            (output.scanner, output.modes) = (base.scanner.clone(), base.modes.clone());
            output.models = Arc::new(Models { base: Some(base), ahead: None }.into());
        }
        output.resizes = stored.resizes.iter().map(|&(at, size)| (at, size.into())).collect();
        output.size = output.resizes.back().map_or(first_size, |&(_, size)| size);
        output.append(&stored.bytes);
        output
    }
}
