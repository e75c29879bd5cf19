use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt};

use proptest::prelude::*;

use super::*;

fn reopen(memory: &Memory) -> io::Result<Arc<Memory>> {
    Memory::open(memory.fd().unwrap())
}

fn file_of(memory: &Memory) -> File {
    memory.fd().unwrap().try_clone().unwrap().into()
}

#[test]
fn a_view_keeps_its_bytes_from_being_overwritten() {
    let mut ring = Ring::new(&Memory::private(8), 0);
    ring.push(b"abcdef");
    let view = ring.clone();
    ring.drop_before(4);
    ring.push(b"gh");
    assert_eq!((ring.room(), view.copy(0..8)), (0, b"abcdef".into()));
    drop(view);
    ring.push(b"ijkl");
    assert_eq!(ring.copy(0..12), b"efghijkl");
}

#[test]
fn a_read_is_there_for_the_next_process_even_if_it_was_not_committed() {
    let (memory, (reader, mut writer)) = (Memory::shared(100).unwrap(), io::pipe().unwrap());
    let mut ring = Ring::new(&memory, 0);
    // Often enough to go round, so that the window is over old bytes, and in two pieces.
    for round in 0..1500 {
        let start = ring.end();
        ring.drop_before(start);
        for bytes in [&b"committed"[..], b"cut\0off"] {
            ring.commit();
            writer.write_all(bytes).unwrap();
            assert_eq!(ring.read(reader.as_fd(), 64), Ok(bytes.len()));
        }
        ring = Ring::open(&reopen(&memory).unwrap(), start).unwrap();
        assert_eq!(
            (ring.copy(0..u64::MAX), ring.uncommitted()),
            (b"committed".into(), b"cut\0off".into())
        );
        ring.push(&b"in its place, and maybe shorter"[..round % 30]);
        assert_eq!(Ring::open(&reopen(&memory).unwrap(), start).unwrap().uncommitted(), b"");
    }
}

#[test]
fn a_read_that_ends_in_zeroes_is_found_whole_and_one_that_never_took_place_is_not() {
    for bytes in [&b"\0"[..], b"a\0\0", &[0; 50]] {
        let (memory, (reader, mut writer)) = (Memory::shared(100).unwrap(), io::pipe().unwrap());
        writer.write_all(bytes).unwrap();
        Ring::new(&memory, 0).expect_read(bytes.len());
        let mut ring = Ring::open(&reopen(&memory).unwrap(), 0).unwrap();
        assert_eq!(ring.uncommitted(), b"");
        ring.expect_read(bytes.len());
        ring.read(reader.as_fd(), bytes.len()).unwrap();
        assert_eq!(Ring::open(&reopen(&memory).unwrap(), 0).unwrap().uncommitted(), bytes);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_cell_gives_back_the_pages_of_a_large_content() {
    let memory = Memory::shared(0).unwrap();
    let mut cell = Cell::new(&memory, Slot::Input);
    cell.replace(&[&vec![1; 1 << 20]]);
    assert!(file_of(&memory).metadata().unwrap().blocks() * 512 > 1 << 20);
    cell.replace(&[b"little"]);
    assert!(file_of(&memory).metadata().unwrap().blocks() * 512 < 64 << 10);
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn cells_hold_what_was_last_written_however_they_grow(
        writes in proptest::collection::vec((0..2usize, any::<bool>(), 0..18u32, any::<u8>()), 0..30),
    ) {
        let slots = [Slot::Input, Slot::Sizes];
        let (mut memory, mut contents) = (Memory::shared(100).unwrap(), [Vec::new(), Vec::new()]);
        let mut cells = slots.map(|slot| Cell::new(&memory, slot));
        for (index, appends, size, byte) in writes {
            let bytes = vec![byte; (1 << size) - 1];
            if !(appends && cells[index].append(&[&bytes])) {
                cells[index].replace(&[&bytes]);
                contents[index].clear();
            }
            contents[index].extend(bytes);
            if byte % 2 == 0 {
                memory = reopen(&memory).unwrap();
                cells = slots.map(|slot| Cell::new(&memory, slot));
            }
            prop_assert!(cells.iter().map(|cell| cell.read().unwrap()).eq(contents.clone()));
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn damage_is_found_or_does_no_harm(
        damage in proptest::collection::vec((prop_oneof![0..48u64, 370..420u64, 17508..17528u64], any::<u8>()), 1..4),
    ) {
        let memory = Memory::shared(100).unwrap();
        Ring::new(&memory, 0).push(b"output");
        Cell::new(&memory, Slot::Input).replace(&[b"what was typed"]);
        damage.iter().for_each(|&(at, byte)| file_of(&memory).write_all_at(&[byte], at).unwrap());
        let Ok(memory) = reopen(&memory) else { return Ok(()) };
        prop_assert!(!Ring::open(&memory, 0).is_ok_and(|ring| ring.copy(0..u64::MAX).len() > memory.ring_len));
        let mut cell = Cell::new(&memory, Slot::Input);
        prop_assert!(cell.read().ok().is_none_or(|bytes| bytes == b"what was typed"));
        cell.replace(&[b"afresh"]);
        prop_assert_eq!(cell.read().unwrap(), b"afresh");
    }
}
