//! Encrypts what a later process needs and the record must not show, with a key of the user's own.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

/// Binds the text to its conversation, so that it opens in no other.
pub fn seal(mut text: Vec<u8>, conversation_id: &str) -> Result<String> {
    let nonce = random::<NONCE_LEN>()?;
    key()?
        .seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(conversation_id),
            &mut text,
        )
        .map_err(|_| anyhow!("it is too long to encrypt"))?;
    Ok(BASE64_STANDARD.encode([&nonce[..], &text].concat()))
}

pub fn open(sealed: &str, conversation_id: &str) -> Result<Vec<u8>> {
    let (key, mut bytes) = (key()?, BASE64_STANDARD.decode(sealed)?);
    let opened = bytes.split_first_chunk_mut().and_then(|(nonce, text)| {
        key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(conversation_id), text)
            .ok()
    });
    let path = key_file()?;
    opened.map(|text| text.to_vec()).with_context(|| {
        format!(
            "its cookies and tokens were not sealed with the key in {}; continue it as the user and on the machine that began it, or set WITWIRE_SESSION_KEY_FILE to a copy of their key",
            path.display()
        )
    })
}

fn key() -> Result<&'static LessSafeKey> {
    static KEY: OnceLock<Result<LessSafeKey, String>> = OnceLock::new();
    let load = || {
        let path = key_file()?;
        read_or_create(&path).with_context(|| {
            format!(
                "cannot use the key {}; set WITWIRE_SESSION_KEY_FILE to another file",
                path.display()
            )
        })
    };
    let key = KEY.get_or_init(|| load().map_err(|error| format!("{error:#}")));
    key.as_ref().map_err(|error| anyhow!("{error}"))
}

fn key_file() -> Result<PathBuf> {
    let chosen = std::env::var_os("WITWIRE_SESSION_KEY_FILE").filter(|path| !path.is_empty());
    let usual = || Some(dirs::data_local_dir()?.join("witwire").join("session.key"));
    let path = chosen.map(PathBuf::from).or_else(usual);
    Ok(std::path::absolute(
        path.context("the user has no data folder; set WITWIRE_SESSION_KEY_FILE")?,
    )?)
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
