//! Programs that trace their own children, and so fail under a tracer: debuggers and leak checkers.

use elf::ElfStream;
use elf::endian::AnyEndian;
use regex::bytes::Regex;
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

const DEBUGGERS: [&str; 9] =
    ["strace", "ltrace", "gdb", "gdbserver", "lldb", "lldb-server", "rr", "dlv", "proot"];

/// A sanitizer's names, among the symbols and libraries that an executable lists.
static SANITIZER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"\x00(__asan_init|__lsan_init|__lsan_do_leak_check)\x00|lib(clang_rt\.)?[al]san[.-]",
    )
    .expect("the regex is sound")
});

/// Remembers each executable that it has looked into.
#[derive(Default)]
pub struct Untraceable(HashMap<(u64, i64, i64), bool>);

impl Untraceable {
    pub fn includes(&mut self, name: &str, executable: &Path) -> bool {
        if DEBUGGERS.contains(&name) {
            return true;
        }
        let Ok(about) = executable.metadata() else { return false };
        let version = (about.ino(), about.ctime(), about.ctime_nsec());
        *self.0.entry(version).or_insert_with(|| has_a_sanitizer(executable) == Some(true))
    }
}

fn has_a_sanitizer(executable: &Path) -> Option<bool> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(File::open(executable).ok()?).ok()?;
    // This section marks one that is linked in, and exports nothing.
    if elf.section_header_by_name("asan_globals").ok()?.is_some() {
        return Some(true);
    }
    let names = *elf.section_header_by_name(".dynstr").ok()??;
    Some(SANITIZER.is_match(elf.section_data(&names).ok()?.0))
}
