//! The call that logged in, as a target's `login`.

use serde_json::{Value, json};
use witwire_host::secrets::{Part, is_credential};

use crate::Imported;
use crate::call::Call;
use crate::template::{Templater, slot_name};

fn is_password(key: &str) -> bool {
    slot_name(key).split('_').any(|word| ["password", "passwd", "pass", "pwd"].contains(&word))
}

fn is_user(key: &str) -> bool {
    slot_name(key)
        .split('_')
        .any(|word| ["user", "username", "email", "login", "account"].contains(&word))
}

/// The latest of these calls that sent a password, and was not refused.
pub fn find(calls: &[Call]) -> Option<usize> {
    calls.iter().rposition(|call| {
        call.status < 400 && call.fields().iter().any(|(key, _)| is_password(key))
    })
}

/// `calls` end in the login. Gives its table, without what later requests take from it.
pub fn table(calls: &[Call], origin: &url::Url, imported: &mut Imported) -> Value {
    let Some((login, earlier)) = calls.split_last() else { return Value::Null };
    let pages = || {
        earlier
            .iter()
            .rev()
            .filter(|it| it.method == "GET" && it.url.origin() == login.url.origin())
    };
    let sets_cookie =
        |page: &&Call| page.cookies_set().iter().any(|it| login.secret_cookies().contains(it));
    let (mut page, mut from_page) = (pages().find(sets_cookie), json!({}));

    let mut trace = |key: &str, value: &str| {
        if value.is_empty() || is_password(key) || value.starts_with("{SECRET.") {
            return None;
        }
        let mut candidates =
            pages().filter(|it| page.is_none_or(|chosen| std::ptr::eq(chosen, *it)));
        let (found, place) = candidates.find_map(|it| Some((it, it.place_of(value)?)))?;
        (page, from_page[slot_name(key)]) = (Some(found), place);
        Some(format!("{{SECRET.{}}}", slot_name(key)))
    };
    // The user's name is no credential by its looks, so it gets its slot first.
    let mut named = Call::new(
        login.method.clone(),
        login.url.clone(),
        login.headers.clone(),
        login.body.clone(),
    );
    let mut users = login.fields().into_iter();
    if let Some((key, value)) =
        users.find(|(key, it)| is_user(key) && !is_credential(key, it, Part::Body))
    {
        named.body = with_slot(login, &key, &value, &imported.secret_slot(&key, &value));
    }
    let mut templater = Templater { imported, prompt: "\0", trace: &mut trace };
    let (address, body, headers) =
        (templater.address(&named), templater.body(&named), templater.headers(&named));
    let base = Some(login.url.origin()).filter(|it| *it != origin.origin());
    let base = base.map(|it| it.ascii_serialization()).unwrap_or_default();
    json!({
        "url": format!("{base}{address}"),
        "method": Some(&login.method).filter(|method| *method != "POST"),
        "headers": Value::from_iter(headers.into_iter().filter(|(name, _)| name != "content-type" || !login.is_form())),
        "body": body,
        "page": page.map(|page| format!("{base}{}", page.url.path())),
        "from_page": from_page,
    })
}

fn with_slot(call: &Call, key: &str, value: &str, slot: &str) -> String {
    if !call.is_form() {
        let document = crate::call::json(&call.body).unwrap_or_default().to_string();
        return document.replacen(
            &format!("{}:{}", json!(key), json!(value)),
            &format!("{}:{}", json!(key), json!(slot)),
            1,
        );
    }
    let field = |written: &str| match url::form_urlencoded::parse(written.as_bytes()).next() {
        Some((name, _)) if name == key => {
            format!("{}={slot}", written.split('=').next().unwrap_or_default())
        }
        _ => written.into(),
    };
    Vec::from_iter(call.body.split('&').map(field)).join("&")
}
