//! Compiles the bundled plugins and embeds them with their digests.
//!
//! A package has no plugin sources, and holds built components in `bundle/`. `WITWIRE_BUNDLE`
//! names another such folder.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const WASM: &str = "wasm32-wasip2";
const KINDS: [&str; 4] = ["targets", "converters", "normalizers", "scorers"];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}

fn embed() -> Result<()> {
    let host = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=WITWIRE_BUNDLE");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_none() {
        return Ok(fs::write(out.join("bundle.rs"), "&[]")?);
    }
    let prebuilt = env::var_os("WITWIRE_BUNDLE")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or(Some(host.join("bundle")).filter(|folder| folder.is_dir()));
    let components = match prebuilt {
        Some(folder) => {
            println!("cargo::rerun-if-changed={}", folder.display());
            entries(&folder)?
                .into_iter()
                .filter(|path| path.extension().is_some_and(|end| end == "wasm"))
                .collect()
        }
        None => compile(&host.join("../../.."), &out)?,
    };

    let mut code = String::from("&[\n");
    for component in components {
        // A copy, so that the bytes cannot change between the digest and the embedding.
        let (bytes, copy) = (
            fs::read(&component)?,
            out.join(component.file_name().ok_or("a component has no name")?),
        );
        fs::write(&copy, &bytes)?;
        writeln!(code, "({:?}, include_bytes!({copy:?})),", hex::encode(Sha256::digest(&bytes)))?;
    }
    Ok(fs::write(out.join("bundle.rs"), code + "]")?)
}

fn compile(repository: &Path, out: &Path) -> Result<Vec<PathBuf>> {
    for source in ["plugins", "sdk/rust/src", "sdk/rust/Cargo.toml", "wit"] {
        println!("cargo::rerun-if-changed={}", repository.join(source).display());
    }
    add_wasm_target()?;
    let mut packages = Vec::new();
    for kind in KINDS {
        for folder in entries(&repository.join("plugins").join(kind))? {
            let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
            let name = manifest.lines().find_map(|line| line.strip_prefix("name = "));
            packages
                .push(name.ok_or("a plugin's manifest has no name")?.trim_matches('"').to_owned());
        }
    }

    // Beside the profiles' folders: all of them share it, and the outer cargo does not lock it.
    let target =
        out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("guests");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(repository.join("plugins")).args([
        "build",
        "--release",
        "--locked",
        "--target",
        WASM,
    ]);
    cargo
        .arg("--target-dir")
        .arg(&target)
        .args(packages.iter().flat_map(|package| ["-p", package]));
    // These are meant for the host, and would change the plugins' digests.
    for variable in
        ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS"]
    {
        cargo.env_remove(variable);
    }
    if !cargo.stdout(std::io::stderr()).status()?.success() {
        return Err(
            "the bundled plugins did not build; run `cargo build -vv` to see the compiler's output"
                .into(),
        );
    }
    let built = |package: &String| {
        target.join(WASM).join("release").join(package.replace('-', "_") + ".wasm")
    };
    Ok(packages.iter().map(built).collect())
}

fn add_wasm_target() -> Result<()> {
    let libraries = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", WASM])
        .output()?
        .stdout;
    let is_present = || Path::new(String::from_utf8_lossy(&libraries).trim()).is_dir();
    if !is_present() {
        // Whether it worked shows in the folder.
        let _ = Command::new("rustup").args(["target", "add", WASM]).output();
    }
    if is_present() {
        Ok(())
    } else {
        Err(format!("Rust's {WASM} target is missing; run `rustup target add {WASM}`").into())
    }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'))
    });
    paths.sort();
    Ok(paths)
}
