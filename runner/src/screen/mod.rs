//! `screen`: lists every entry of an image's layers, and unpacks nothing.

mod content;
mod layer;
mod links;
mod packages;
mod saved;
mod stream;

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use reax_protocol::screen::{Reply, Request, SAVED_IMAGE};

use self::layer::Budget;
use self::saved::SavedImage;
use crate::lines::{self, Line};

const MAX_REASON_CHARS: usize = 400;

pub fn run(folder: &Path, mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let Some(Line::Whole(line)) = lines::read(&mut input)? else {
        return Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "the input holds no request",
        ));
    };
    let request: Request = serde_json::from_slice(&line)?;
    let saved = request
        .saved
        .then(|| SavedImage::open(&folder.join(SAVED_IMAGE)))
        .transpose()?;
    let mut budget = Budget::new(request.max_bytes);
    for place in request.layers {
        let blob: Box<dyn Read> = match &saved {
            Some(saved) => Box::new(saved.layer(place)?),
            None => Box::new(File::open(folder.join(place.to_string()))?),
        };
        match layer::list(blob, &mut budget, |reply| lines::write(&mut output, &reply)) {
            // Only errors of the disk and the pipe have an operating system's error code.
            Err(error) if error.raw_os_error().is_none() => {
                let reason = error.to_string().chars().take(MAX_REASON_CHARS).collect();
                return lines::write(&mut output, &Reply::Refused(reason));
            }
            listed => listed?,
        }
    }
    Ok(())
}
