//! Opening NVIDIA's libraries at run time.

use super::interface::lock;
use libloading::Library;
use libloading::os::unix;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// `dlopen`'s flag that only finds a library which is already loaded.
const RTLD_NOLOAD: i32 = 4;

/// Where the toolkit puts its libraries, which is often not on the loader's path.
const TOOLKIT: &str = "/usr/local/cuda/lib64";

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Looks in this folder too, after the loader's path and before the toolkit's.
#[cfg(feature = "unstable")]
pub fn add_library_folder(folder: PathBuf) {
    lock(&FOLDERS).push(folder);
}

/// Opens the first of `names` that the process already has (PyTorch's copy, say), or else the first
/// that can be found. The error is the loader's for the first name.
pub fn open_library(names: &[&str]) -> Result<Library, String> {
    let folders = lock(&FOLDERS).clone();
    let folders =
        [Path::new("")].into_iter().chain(folders.iter().map(PathBuf::as_path)).chain([Path::new(TOOLKIT)]);
    let loaded = names.iter().map(|name| (PathBuf::from(name), RTLD_NOLOAD));
    let stored = folders.flat_map(|folder| names.iter().map(move |name| (folder.join(name), 0)));
    let mut cause = None;
    for (path, flags) in loaded.chain(stored) {
        // SAFETY: NVIDIA's libraries ask nothing of those who load them.
        match unsafe { unix::Library::open(Some(&path), unix::RTLD_LAZY | unix::RTLD_LOCAL | flags) } {
            Ok(library) => return Ok(library.into()),
            Err(error) if flags == 0 => cause = cause.or(Some(error.to_string())),
            Err(_) => {}
        }
    }
    Err(cause.unwrap_or_default())
}
