//! The web addresses in a layer's READMEs, where a miner says that its source is.

use reax_protocol::screen::{Link, MAX_LINKS};

const MAX_README_BYTES: u64 = 256 << 10;
const MAX_LINKS_OF_README: usize = 8;
const MAX_URL_BYTES: usize = 200;

#[derive(Default)]
pub struct Links(pub Vec<Link>);

impl Links {
    /// Python's packages have hundreds of READMEs, which would crowd the miner's out.
    pub fn wants(path: &str, size: u64) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        name.to_ascii_lowercase().starts_with("readme")
            && size <= MAX_README_BYTES
            && !path.contains("-packages/")
    }

    pub fn add(&mut self, path: &str, readme: &[u8]) {
        let text = String::from_utf8_lossy(readme);
        let words = text.split(|c: char| !c.is_ascii_graphic() || "()[]<>\"'`".contains(c));
        let urls = words
            .filter_map(|word| word.get(word.find("https://")?..))
            .map(|url| url.trim_end_matches(['.', ',', ';', ':', '*']))
            .filter(|url| url.len() <= MAX_URL_BYTES);
        let room = MAX_LINKS_OF_README.min(MAX_LINKS - self.0.len());
        self.0.extend(urls.take(room).map(|url| Link {
            path: path.into(),
            url: url.into(),
        }));
    }
}
