//! A session's output as plain data, for a restart. The model travels as its dump.

use serde::{Deserialize, Serialize};

use super::model::Model;
use super::ring::Ring;
use super::{Output, batch_size};
use crate::protocol::Size;
use crate::vt::Scanner;

#[derive(Serialize, Deserialize)]
pub struct StoredOutput {
    capacity: usize,
    start: u64,
    first_size: Size,
    #[serde(with = "base64_bytes")]
    dump: Vec<u8>,
    #[serde(with = "base64_bytes")]
    unfinished: Vec<u8>,
    #[serde(with = "base64_bytes")]
    bytes: Vec<u8>,
    resizes: Vec<(u64, Size)>,
}

impl Output {
    pub fn store(&self) -> StoredOutput {
        let base = self.base.as_deref();
        StoredOutput {
            capacity: self.capacity,
            start: self.start(),
            first_size: self.first_size,
            dump: base.map(Model::dump).unwrap_or_default(),
            unfinished: base.map(|base| base.scanner.unfinished()).unwrap_or_default(),
            bytes: self.bytes(self.start()..self.end()),
            resizes: self.resizes.iter().copied().collect(),
        }
    }

    pub fn restore(stored: StoredOutput) -> Self {
        let StoredOutput { capacity, start, first_size, .. } = stored;
        let mut output = Self::new(capacity, first_size);
        if start > 0 {
            let scanner = Scanner::restore(start, &stored.unfinished);
            let base = Model::restore(first_size, 0, &stored.dump, scanner);
            output.ring = Ring::new(start, capacity + batch_size(capacity));
            (output.scanner, output.modes) = (base.scanner.clone(), base.modes.clone());
            output.base = Some(Box::new(base));
        }
        output.size = stored.resizes.last().map_or(first_size, |&(_, size)| size);
        output.resizes = stored.resizes.into();
        for batch in stored.bytes.chunks(output.batch_size()) {
            output.append(batch);
        }
        output
    }
}

pub mod base64_bytes {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(input)?).map_err(serde::de::Error::custom)
    }
}
