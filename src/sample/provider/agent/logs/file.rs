//! Opens a log, which Codex compresses with Zstandard once it is old.

use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

pub fn is_compressed(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zst"))
}

/// Whether a file is named as a log is: `NAME.jsonl` or `NAME.jsonl.zst`.
pub fn is_named_as_a_log(file: &Path) -> bool {
    let name = file.as_os_str().to_string_lossy().to_ascii_lowercase();
    name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")
}

/// Gives a log's text from this byte on. A compressed log is always read from its start.
pub fn open(file: &Path, start: u64) -> io::Result<Box<dyn Read>> {
    let mut opened = File::open(file)?;
    if is_compressed(file) {
        return Ok(Box::new(Frames::starting_at(BufReader::new(opened))?));
    }
    opened.seek(SeekFrom::Start(start))?;
    Ok(Box::new(opened))
}

/// Reads each frame of a compressed file in turn, since the library stops after one.
struct Frames(Option<StreamingDecoder<BufReader<File>, FrameDecoder>>);

impl Frames {
    fn starting_at(mut source: BufReader<File>) -> io::Result<Self> {
        if source.fill_buf()?.is_empty() {
            return Ok(Self(None));
        }
        let damaged = |error| io::Error::other(format!("it cannot be decompressed: {error}"));
        Ok(Self(Some(StreamingDecoder::new(source).map_err(damaged)?)))
    }
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut frame) = self.0.take() {
            let length = frame.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                self.0 = Some(frame);
                return Ok(length);
            }
            *self = Self::starting_at(frame.into_inner())?;
        }
        Ok(0)
    }
}
