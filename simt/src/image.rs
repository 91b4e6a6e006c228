//! Compiled kernels, as a program carries them.

use crate::Architecture;

/// One kernel compiled for one architecture. `simt-build` writes a table of these.
///
/// The driver trusts the code that it loads, so safe code cannot make an image:
///
/// ```compile_fail,E0133
/// let forged = simt::Image::new("K", simt::Architecture::Sm80, &[], &[], "");
/// ```
/// ```compile_fail,E0451
/// let forged = simt::Image { name: "K", architecture: simt::Architecture::Sm80, ptx: &[], cubin: &[], report: "" };
/// ```
#[derive(Debug)]
#[cfg_attr(target_arch = "nvptx64", allow(dead_code, reason = "only the host reads images"))]
pub struct Image {
    name: &'static str,
    architecture: Architecture,
    ptx: &'static [u8],
    cubin: &'static [u8],
    report: &'static str,
}

#[doc(hidden)]
#[cfg(not(target_arch = "nvptx64"))]
impl Image {
    /// # Safety
    /// `ptx` must be a compiler's output for each architecture in turn, with a NUL between them, compressed with LZMA. `cubin`
    /// must be what ptxas made of this one's, compressed with DEFLATE, or empty without ptxas.
    pub const unsafe fn new(
        name: &'static str,
        architecture: Architecture,
        ptx: &'static [u8],
        cubin: &'static [u8],
        report: &'static str,
    ) -> Self {
        Self { name, architecture, ptx, cubin, report }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn architecture(&self) -> Architecture {
        self.architecture
    }

    pub fn ptx(&self) -> String {
        let reader = lzma_rust2::LzmaReader::new_mem_limit(self.ptx, u32::MAX, None);
        let all = reader.and_then(std::io::read_to_string).expect("`Image::new` was promised LZMA");
        all.split('\0')
            .nth(self.architecture as usize)
            .expect("`Image::new` was promised PTX for each architecture")
            .into()
    }

    /// The machine code, unless the build found no ptxas.
    pub fn cubin(&self) -> Option<Vec<u8>> {
        (!self.cubin.is_empty()).then(|| inflate(self.cubin))
    }

    /// What ptxas said of registers and spills, unless the build found none.
    pub fn report(&self) -> Option<&'static str> {
        (!self.report.is_empty()).then_some(self.report)
    }
}

#[cfg(not(target_arch = "nvptx64"))]
fn inflate(compressed: &[u8]) -> Vec<u8> {
    miniz_oxide::inflate::decompress_to_vec(compressed).expect("`Image::new` was promised DEFLATE")
}
