//! A file that is being written. It has no name until it is whole, so even a killed process leaves nothing.

use super::messages::invalid;
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::{Builder, TempPath};

const PREFIX: &str = ".warpfactor";
/// What a new file gets, before the umask.
const MODE: u32 = 0o666;

pub struct Draft {
    pub file: File,
    /// Only on a file system that has no nameless files, such as NFS.
    name: Option<TempPath>,
}

impl Draft {
    /// A draft for `path`, in its folder and with the permissions of any file that is there now.
    pub fn new(path: &Path) -> io::Result<Self> {
        let draft = Self::nameless(folder(path)).map_or_else(|| Self::named(folder(path)), Ok);
        let draft = draft.map_err(|error| {
            invalid(format!("cannot write in {}: {}", folder(path).display(), error.kind()))
        })?;
        if let Ok(old) = fs::metadata(path) {
            // Some file systems have no permissions to set.
            let _ = draft.file.set_permissions(old.permissions());
        }
        Ok(draft)
    }

    fn nameless(folder: &Path) -> Option<Self> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let draft = Self {
            file: rustix::fs::open(folder, flags, Mode::from_raw_mode(MODE)).ok()?.into(),
            name: None,
        };
        Path::new(&draft.link()).exists().then_some(draft)
    }

    fn named(folder: &Path) -> io::Result<Self> {
        let file =
            Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(MODE)).tempfile_in(folder)?;
        let (file, name) = file.into_parts();
        Ok(Self { file, name: Some(name) })
    }

    /// The one path to a nameless file.
    fn link(&self) -> String {
        format!("/proc/self/fd/{}", self.file.as_raw_fd())
    }

    /// Gives it a hidden name beside `path`, from which one rename replaces the old file.
    pub fn name_beside(mut self, path: &Path) -> io::Result<TempPath> {
        let link = self.link();
        let give = |name: &Path| Ok(rustix::fs::linkat(CWD, &link, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        match self.name.take() {
            Some(name) => Ok(name),
            None => Ok(Builder::new().prefix(PREFIX).make_in(folder(path), give)?.into_temp_path()),
        }
    }
}

pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
