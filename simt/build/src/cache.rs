//! Keeps the PTX of a compilation, with a hash of each file that went into it.
//!
//! Cargo knows a crate by its path. This knows it by its content, so another copy of the same source, such as the
//! one that `cargo install --git` checks out, is not compiled again.

use crate::{Result, at, write};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// What a compilation gave, and the files that it read.
#[derive(Debug, PartialEq)]
pub struct Compiled {
    pub ptx: String,
    pub sources: Vec<PathBuf>,
}

pub struct Cache<'a> {
    /// Where its two files are, without their extensions.
    pub stem: PathBuf,
    /// The kernel crate's folder, to which the paths of the sources are relative.
    pub kernels: &'a Path,
    /// A hash of all else that the result depends on.
    pub settings: u64,
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Cache<'_> {
    pub fn get_or_compile(&self, compile: impl FnOnce() -> Result<Compiled>) -> Result<Compiled> {
        if let Some(compiled) = self.get() {
            return Ok(compiled);
        }
        let (start, compiled) = (SystemTime::now(), compile()?);
        let fingerprint = self.fingerprint(&compiled.sources);
        // A file that was saved meanwhile may not be the one that was compiled.
        let is_older =
            |path: &PathBuf| path.metadata().and_then(|file| file.modified()).is_ok_and(|t| t < start);
        let [ptx, list] = self.files();
        at(&list, fs::write(&list, ""))?;
        if let Some(fingerprint) = fingerprint.filter(|_| compiled.sources.iter().all(is_older)) {
            write(&ptx, &compiled.ptx).and_then(|()| write(&list, fingerprint))?;
        }
        Ok(compiled)
    }

    fn files(&self) -> [PathBuf; 2] {
        ["ptx", "sources"].map(|extension| self.stem.with_extension(extension))
    }

    fn get(&self) -> Option<Compiled> {
        let [ptx, list] = self.files().map(|file| fs::read_to_string(file).ok());
        let list = list?;
        let sources = list.lines().skip(1).map(|path| self.kernels.join(path).canonicalize().ok());
        let sources: Vec<_> = sources.collect::<Option<_>>()?;
        (self.fingerprint(&sources)? == list).then_some(Compiled { ptx: ptx?, sources })
    }

    /// One hash of the settings and of all contents, and then a line for each path.
    fn fingerprint(&self, sources: &[PathBuf]) -> Option<String> {
        let contents: Vec<_> = sources.iter().map(|path| fs::read(path).ok()).collect::<Option<_>>()?;
        let mut text = format!("{:016x}\n", hash((self.settings, contents)));
        for path in sources {
            text += pathdiff::diff_paths(path.canonicalize().ok()?, self.kernels)?.to_str()?;
            text += "\n";
        }
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::{Cache, Compiled};
    use std::fs;

    #[test]
    fn only_the_same_sources_and_settings_spare_a_compilation() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let ptx_of = |copy: &str, source: &str, settings: u64, if_compiled: &str| {
            let (kernels, file) = (root.join(copy), root.join(copy).join("lib.rs"));
            fs::create_dir_all(&kernels).and(fs::write(&file, source)).unwrap();
            let compiled = Compiled { ptx: if_compiled.into(), sources: vec![file.clone()] };
            let cache = Cache { stem: root.join("cache"), kernels: &kernels, settings };
            let found = cache.get_or_compile(|| Ok(compiled)).unwrap();
            assert_eq!(found.sources, [file]);
            found.ptx
        };
        assert_eq!(ptx_of("here", "a", 0, "first"), "first");
        assert_eq!(ptx_of("there", "a", 0, "second"), "first");
        assert_eq!(ptx_of("there", "b", 0, "third"), "third");
        assert_eq!(ptx_of("there", "b", 1, "fourth"), "fourth");
    }
}
