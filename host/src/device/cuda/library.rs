//! Opening NVIDIA's libraries at run time.

use libloading::Library;
use libloading::os::unix;

/// `dlopen`'s flag that only finds a library which is already loaded.
const RTLD_NOLOAD: i32 = 4;

/// Where the toolkit puts its libraries, which is often not on the loader's path.
const TOOLKIT: &str = "/usr/local/cuda/lib64";

/// Opens the first of `names` that the process already has (PyTorch's copy, say), or else the first
/// that can be found. The error is the loader's for the first name.
pub fn open_library(names: &[&str]) -> Result<Library, String> {
    let loaded = names.iter().map(|&name| (name.to_owned(), RTLD_NOLOAD));
    let on_path = names.iter().map(|&name| (name.to_owned(), 0));
    let in_toolkit = names.iter().map(|name| (format!("{TOOLKIT}/{name}"), 0));
    let mut cause = None;
    for (path, flags) in loaded.chain(on_path).chain(in_toolkit) {
        // SAFETY: NVIDIA's libraries ask nothing of those who load them.
        match unsafe { unix::Library::open(Some(&path), unix::RTLD_LAZY | unix::RTLD_LOCAL | flags) } {
            Ok(library) => return Ok(library.into()),
            Err(error) if flags == 0 => cause = cause.or(Some(error.to_string())),
            Err(_) => {}
        }
    }
    Err(cause.unwrap_or_default())
}
