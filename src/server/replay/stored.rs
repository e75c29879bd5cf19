//! A session's output as plain data, for a restart. The model travels as its dump.

use super::model::Model;
use super::ring::Ring;
use super::{Output, batch_size};
use crate::server::stored::StoredOutput;
use crate::vt::Scanner;

impl Output {
    pub fn store(&self) -> StoredOutput {
        let base = self.base.as_deref();
        StoredOutput {
            capacity: self.capacity,
            start: self.start(),
            first_size: self.first_size.into(),
            dump: base.map(Model::dump).unwrap_or_default(),
            unfinished: base.map(|base| base.scanner.unfinished()).unwrap_or_default(),
            bytes: self.bytes(self.start()..self.end()),
            resizes: self.resizes.iter().map(|&(at, size)| (at, size.into())).collect(),
        }
    }

    pub fn restore(stored: StoredOutput) -> Self {
        let (capacity, start, first_size) =
            (stored.capacity, stored.start, stored.first_size.into());
        let mut output = Self::new(capacity, first_size);
        if start > 0 {
            let scanner = Scanner::restore(start, &stored.unfinished);
            let base = Model::restore(first_size, 0, &stored.dump, scanner);
            output.ring = Ring::new(start, capacity + batch_size(capacity));
            (output.scanner, output.modes) = (base.scanner.clone(), base.modes.clone());
            output.base = Some(Box::new(base));
        }
        output.resizes = stored.resizes.iter().map(|&(at, size)| (at, size.into())).collect();
        output.size = output.resizes.back().map_or(first_size, |&(_, size)| size);
        for batch in stored.bytes.chunks(output.batch_size()) {
            output.append(batch);
        }
        output
    }
}
