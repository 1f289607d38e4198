//! Encrypts what a later process needs and the record must not show, with a key of the user's own.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

/// The key is read or made when it is first needed.
pub struct SessionKey {
    file: Option<PathBuf>,
    key: OnceLock<Result<LessSafeKey, String>>,
}

impl SessionKey {
    pub(crate) fn in_file(file: Option<PathBuf>) -> Self {
        Self { file, key: OnceLock::new() }
    }

    /// Binds the text to its conversation, so that it opens in no other.
    pub(crate) fn seal(&self, mut text: Vec<u8>, conversation_id: &str) -> Result<String> {
        let (nonce, bound) = (random::<NONCE_LEN>()?, Aad::from(conversation_id));
        let sealed = self.key()?.0.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            bound,
            &mut text,
        );
        sealed.map_err(|_| anyhow!("it is too long to encrypt"))?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &text].concat()))
    }

    pub(crate) fn open(&self, sealed: &str, conversation_id: &str) -> Result<Vec<u8>> {
        let ((key, path), mut bytes) = (self.key()?, BASE64_STANDARD.decode(sealed)?);
        let opened = bytes.split_first_chunk_mut().and_then(|(nonce, text)| {
            key.open_in_place(
                Nonce::assume_unique_for_key(*nonce),
                Aad::from(conversation_id),
                text,
            )
            .ok()
        });
        opened.map(|text| text.to_vec()).with_context(|| {
            format!(
                "its cookies and tokens were not sealed with the key in {}; continue it as the user and on the machine that began it, or set WITWIRE_SESSION_KEY_FILE to a copy of their key",
                path.display()
            )
        })
    }

    fn key(&self) -> Result<(&LessSafeKey, &Path)> {
        let path = self
            .file
            .as_ref()
            .context("there is no file for its key; set WITWIRE_SESSION_KEY_FILE")?;
        let key =
            self.key.get_or_init(|| read_or_create(path).map_err(|error| format!("{error:#}")));
        let key = key.as_ref().map_err(|error| {
            anyhow!(
                "cannot use the key {}; set WITWIRE_SESSION_KEY_FILE to another file: {error}",
                path.display()
            )
        });
        Ok((key?, path))
    }
}

fn read_or_create(path: &Path) -> Result<LessSafeKey> {
    if let Some(folder) = path.parent().filter(|_| !path.exists()) {
        std::fs::create_dir_all(folder)?;
        // A temporary file is its owner's alone, and appears under its name whole.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", hex::encode(random::<32>()?))?;
        file.as_file().sync_data()?;
        // If another process got here first, its key counts.
        let _ = file.persist_noclobber(path);
    }
    let bytes = hex::decode(std::fs::read_to_string(path)?.trim()).unwrap_or_default();
    let key = UnboundKey::new(&CHACHA20_POLY1305, &bytes).ok();
    key.map(LessSafeKey::new).context("it does not hold 64 hexadecimal digits")
}

pub(super) fn random<const LENGTH: usize>() -> Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| anyhow!("the system gives no random numbers"))?;
    Ok(bytes)
}
