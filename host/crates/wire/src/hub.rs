//! Downloads a model's template files from the Hugging Face hub. This is the host's own request,
//! made while loading: it carries no prompt, and no plugin can choose its address.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use witwire_core::Environment;

const LARGEST_FILE: usize = 16 << 20;

fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub fn address(environment: &Environment) -> String {
    let address = environment.variable("HF_ENDPOINT");
    address.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned()
}

/// Those of `names` that the model has, each with its bytes.
pub async fn download(
    model: &str,
    names: &[&str],
    environment: &Environment,
) -> Result<Vec<(String, Vec<u8>)>> {
    ensure!(
        model.split('/').count() == 2 && model.split('/').all(is_plain),
        "`{model}` is neither an alias nor a hub name such as owner/model"
    );
    let token =
        ["HF_TOKEN", "HUGGINGFACE_TOKEN"].iter().find_map(|name| environment.variable(name));
    // reqwest drops the token when a redirect leaves the hub's origin.
    let client = super::client::builder().timeout(Duration::from_secs(120)).build()?;
    let mut files = Vec::new();
    for name in names {
        ensure!(
            is_plain(name) && (name.ends_with(".json") || name.ends_with(".jinja")),
            "a plugin may not ask the hub for `{name}`"
        );
        let url = format!("{}/{model}/resolve/main/{name}", address(environment));
        let request = client.get(&url).header("accept-encoding", "identity");
        let request = token.iter().fold(request, |request, token| request.bearer_auth(token));
        let mut response = request.send().await.with_context(|| {
            format!("cannot download {url}; if the hub is out of reach, set `path` to a local copy")
        })?;
        match response.status().as_u16() {
            200 => {}
            404 => continue,
            status @ (401 | 403) => bail!(
                "the hub answered {status} for {model}: it is gated, private or misspelt. Accept its terms and set HF_TOKEN, or set `path` to a local copy"
            ),
            status => bail!("the hub answered {status} for {url}"),
        }
        let mut bytes = Vec::new();
        while let Some(chunk) =
            response.chunk().await.with_context(|| format!("the download of {url} was cut"))?
        {
            bytes.extend_from_slice(&chunk);
            ensure!(bytes.len() <= LARGEST_FILE, "{url} is larger than 16 MiB");
        }
        files.push(((*name).to_owned(), bytes));
    }
    ensure!(
        !files.is_empty(),
        "the hub has none of {} for {model}; check the name",
        names.join(", ")
    );
    Ok(files)
}
