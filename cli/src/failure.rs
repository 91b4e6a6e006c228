//! How a command fails, and with which exit status.

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// A matrix could not be factored.
    Matrix(String),
    /// Bad input or usage.
    Input(String),
    /// Trouble with the device.
    Device(String),
}

impl Failure {
    pub fn into_status_and_message(self) -> (u8, String) {
        match self {
            Self::Matrix(message) => (1, message),
            Self::Input(message) => (2, message),
            Self::Device(message) => (3, message),
        }
    }
}

impl From<host::Error> for Failure {
    fn from(error: host::Error) -> Self {
        match error {
            host::Error::Failed { .. } => Self::Matrix(error.to_string()),
            host::Error::InvalidInput(message) => Self::Input(message),
            _ => Self::Device(error.to_string()),
        }
    }
}
