//! Finding a GPU, and saying what is missing if it cannot be used.

use super::driver::{cuDeviceGetAttribute, with_cust};
use crate::runtime::device::interface::Properties;
use crate::runtime::{Error, Result};
use cust::device::Device;
use simt::Architecture;

const MULTIPROCESSOR_COUNT: u32 = 16;
const L2_CACHE_SIZE: u32 = 38;
const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const COMPUTE_CAPABILITY_MINOR: u32 = 76;
const SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: u32 = 87;
const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;

pub fn find(ordinal: u32) -> Result<(Device, Properties)> {
    with_cust(|| cust::init(cust::CudaFlags::empty()))?;
    let count = with_cust(Device::num_devices)?;
    if ordinal >= count {
        return Err(Error::Device(format!(
            "there is no GPU {ordinal}: the driver finds {count}, counted from 0"
        )));
    }
    let device = with_cust(|| Device::get_device(ordinal))?;
    let attribute = |attribute: u32| {
        let mut value = 0;
        // SAFETY: it writes the one integer.
        unsafe { cuDeviceGetAttribute(&mut value, attribute, device.as_raw()) }.check().map(|()| value as u32)
    };
    let name = with_cust(|| device.name())?;
    let version = with_cust(cust::CudaApiVersion::get)?;
    let driver = (version.major(), version.minor());
    let capability = (attribute(COMPUTE_CAPABILITY_MAJOR)?, attribute(COMPUTE_CAPABILITY_MINOR)?);
    let properties = Properties {
        architecture: architecture(&name, capability, driver)?,
        name,
        is_emulator: false,
        multiprocessors: attribute(MULTIPROCESSOR_COUNT)?,
        shared_bytes: attribute(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        has_fast_f64: attribute(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? <= 2,
        cache_bytes: attribute(L2_CACHE_SIZE)? as usize,
        memory_bytes: Some(with_cust(|| device.total_memory())?),
        driver: Some(driver),
    };
    Ok((device, properties))
}

fn architecture(name: &str, capability: (u32, u32), driver: (i32, i32)) -> Result<Architecture> {
    match (capability, driver) {
        ((major @ ..=7, minor), _) => Err(Error::Device(format!(
            "{name} has compute capability {major}.{minor}; warpfactor needs 8.0 or later (an A100, an RTX 30 or newer)"
        ))),
        (_, (major @ ..=11, minor)) => Err(Error::Device(format!(
            "the NVIDIA driver supports CUDA {major}.{minor}; warpfactor needs 12.0, so install driver 525 or later"
        ))),
        ((9, 0), _) => Ok(Architecture::Sm90a),
        _ => Ok(Architecture::Sm80),
    }
}

#[cfg(test)]
mod tests {
    use super::{Architecture, architecture};

    #[test]
    fn only_hopper_gets_its_own_code() {
        assert_eq!(architecture("H100", (9, 0), (12, 0)), Ok(Architecture::Sm90a));
        for capability in [(8, 0), (8, 9), (10, 0), (12, 0)] {
            assert_eq!(architecture("other", capability, (13, 0)), Ok(Architecture::Sm80));
        }
    }

    #[test]
    fn an_old_gpu_or_driver_says_what_is_needed() {
        assert_eq!(
            architecture("Tesla T4", (7, 5), (13, 0)).unwrap_err().to_string(),
            "Tesla T4 has compute capability 7.5; warpfactor needs 8.0 or later (an A100, an RTX 30 or newer)"
        );
        assert_eq!(
            architecture("A100", (8, 0), (11, 8)).unwrap_err().to_string(),
            "the NVIDIA driver supports CUDA 11.8; warpfactor needs 12.0, so install driver 525 or later"
        );
    }
}
