//! Copies a URL's content into a file. The parent checks the checksum, and gives up on a silent server.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crate::{Result, tls};

/// `report` is told the total after each piece.
pub fn download(url: &str, path: &Path, most_bytes: u64, report: impl Fn(u64) -> Result<()>) -> Result<()> {
    let cannot_write = |cause| format!("cannot write {}: {cause}", path.display());
    // The parent makes the file and deletes it, so it must not be made again here.
    let mut file = File::options().write(true).open(path).map_err(cannot_write)?;
    let agent = ureq::Agent::config_builder().tls_config(tls::config()).build().new_agent();
    let mut body = agent.get(url).call()?.into_body().into_reader().take(most_bytes);
    let mut buffer = vec![0; 1 << 18];
    let mut received = 0;
    while let count @ 1.. = body.read(&mut buffer)? {
        file.write_all(&buffer[..count]).map_err(cannot_write)?;
        received += count as u64;
        report(received)?;
    }
    Ok(())
}
