//! The files of xterm.js that the page loads, from a CDN or from `--web-assets`.

use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::protocol::hinted;

const CDN: &str = "https://cdn.jsdelivr.net/npm";

/// A file of an npm package. A test checks the hashes against the versions in `web/package.json`.
pub struct Asset {
    pub package: &'static str,
    pub version: &'static str,
    pub file: &'static str,
    pub integrity: &'static str,
}

pub static ASSETS: [Asset; 7] = [
    Asset {
        package: "@xterm/xterm",
        version: "6.0.0",
        file: "lib/xterm.js",
        integrity: "sha384-f/1U6Z9wM4D71a5eRXEZnyOTMOvjqxr2XLwh+Go1OvIl3L3tOcvUrzudnhbECwl4",
    },
    Asset {
        package: "@xterm/xterm",
        version: "6.0.0",
        file: "css/xterm.css",
        integrity: "sha384-n2n7twoohnW+d3myBKaUgl7DSiwidw6MkQy9oesGzkPpMjejKRR3XlnD+5yCdtBD",
    },
    Asset {
        package: "@xterm/addon-fit",
        version: "0.11.0",
        file: "lib/addon-fit.js",
        integrity: "sha384-txoiwu4RR2GD3qySbaj+BbzibkLbSJRcfqGYMu6z1EqHil4A2dyBiBW5dlacG6OR",
    },
    // Gives emoji their right width.
    Asset {
        package: "@xterm/addon-unicode11",
        version: "0.9.0",
        file: "lib/addon-unicode11.js",
        integrity: "sha384-s7G1tpQVHxwemnFdH7ZEOPEAMxRSbFGsvrhaHpxYuMssFdike2DQuIBzg43+p5/3",
    },
    Asset {
        package: "@xterm/addon-web-links",
        version: "0.12.0",
        file: "lib/addon-web-links.js",
        integrity: "sha384-0IIwkXq0LAkIxEVKxlOxWbje2g/VT+5CzVTZiEukyiZ02pOl/O+M0fkpEKAYqto9",
    },
    Asset {
        package: "@xterm/addon-search",
        version: "0.16.0",
        file: "lib/addon-search.js",
        integrity: "sha384-dj0JnorfKQCQPwELv9I4mHsG6e1V3oaf+DLu0hmYSx6DJ+meQBPtk42UbmpNKOAg",
    },
    Asset {
        package: "@xterm/addon-clipboard",
        version: "0.2.0",
        file: "lib/addon-clipboard.js",
        integrity: "sha384-w58/aoMoWyj3vL47sXkN/bnchsdCAHHUQslw59i9Ei276OIuUCZgAO5y07Db60Bg",
    },
];

impl Asset {
    pub fn package_with_version(&self) -> String {
        format!("{}@{}", self.package, self.version)
    }

    pub fn cdn_url(&self) -> String {
        format!("{CDN}/{}@{}/{}", self.package, self.version, self.file)
    }

    pub fn own_url(&self) -> String {
        format!("assets/{}/{}", self.package, self.file)
    }

    /// `dir` is where `npm install` ran, or the `node_modules` in it.
    pub fn find_in(&self, dir: &Path) -> Option<PathBuf> {
        let candidates = [dir.join("node_modules"), dir.into()]
            .map(|root| root.join(self.package).join(self.file));
        candidates.into_iter().find(|file| file.is_file())
    }
}

pub fn check_web_assets(dir: &Path) -> anyhow::Result<()> {
    let shown = dir.display();
    let lacking = Vec::from_iter(ASSETS.iter().filter(|asset| asset.find_in(dir).is_none()));
    let Some(Asset { package, file, .. }) = lacking.first() else { return Ok(()) };
    let mut packages = Vec::from_iter(lacking.iter().map(|asset| asset.package_with_version()));
    packages.dedup();
    bail!(hinted(
        format!("--web-assets {shown} has no {package}/{file}"),
        format!("run: npm install --prefix {shown} {}", packages.join(" "))
    ))
}
