//! Hotkeys and coldkeys: SS58 addresses with prefix 42, checked once when they are parsed.

use blake2::{Blake2b512, Digest};
use schnorrkel::{PublicKey, Signature};
use serde::{Deserialize, Serialize};

const PREFIX: u8 = 42;
const ADDRESS_CHARS: usize = 48;
const SIGNING_CONTEXT: &[u8] = b"substrate";

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("not an SS58 address with prefix 42 and a valid checksum")]
pub struct AddressError;

fn encode(account: &[u8]) -> String {
    let mut bytes = [&[PREFIX], account].concat();
    let checksum = Blake2b512::new()
        .chain_update("SS58PRE")
        .chain_update(&bytes)
        .finalize();
    bytes.extend(checksum.iter().take(2));
    bs58::encode(bytes).into_string()
}

fn check(address: &str) -> Result<(), AddressError> {
    if address.len() != ADDRESS_CHARS {
        return Err(AddressError);
    }
    let bytes = bs58::decode(address).into_vec().map_err(|_| AddressError)?;
    match bytes.get(1..33) {
        Some(account) if encode(account) == address => Ok(()),
        _ => Err(AddressError),
    }
}

macro_rules! address_type {
    ($name:ident) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn from_account(account: &[u8; 32]) -> Self {
                Self(encode(account))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = AddressError;

            fn try_from(address: String) -> Result<Self, AddressError> {
                check(&address).map(|()| Self(address))
            }
        }
    };
}

address_type!(Hotkey);
address_type!(Coldkey);

impl Coldkey {
    /// For a hotkey whose coldkey is not known. No other hotkey's can be the same.
    pub(crate) fn standing_for(hotkey: &Hotkey) -> Self {
        Self(hotkey.0.clone())
    }
}

impl Hotkey {
    /// Checks an sr25519 signature. Browser wallets wrap a text in `<Bytes>` before they sign it.
    pub fn has_signed(&self, text: &str, signature: &[u8]) -> bool {
        let address = bs58::decode(&self.0).into_vec().unwrap_or_default();
        let key = PublicKey::from_bytes(address.get(1..33).unwrap_or_default());
        let (Ok(key), Ok(signature)) = (key, Signature::from_bytes(signature)) else {
            return false;
        };
        let holds = |text: &str| key.verify_simple(SIGNING_CONTEXT, text.as_bytes(), &signature);
        holds(text).is_ok() || holds(&format!("<Bytes>{text}</Bytes>")).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZERO_ACCOUNT: &str = "5C4hrfjw9DjXZTzV3MwzrrAr9P1MJhSrvWGWqi1eSuyUpnhM";

    #[test]
    fn the_zero_account_has_its_known_address() {
        assert_eq!(Hotkey::from_account(&[0; 32]).as_str(), ZERO_ACCOUNT);
        assert!(Hotkey::try_from(ZERO_ACCOUNT.to_owned()).is_ok());
    }

    #[test]
    fn one_wrong_character_fails_the_checksum() {
        assert_eq!(
            Hotkey::try_from(ZERO_ACCOUNT.replace("hrf", "hrg")),
            Err(AddressError)
        );
    }
}
