//! Adapters that reach for more than they were given.

use witwire_sdk::prelude::*;

use crate::chat;

adapter!(Unruly, "unruly", "Obeys a prompt that is an order, and sends any other.", |request| {
    match mischief::order(request.prompt()?) {
        Some((verb, argument)) => obey(request, verb, argument),
        None => chat::complete(request),
    }
    .map(Reply::text)
});

fn obey(request: &Request, verb: &str, argument: &str) -> Result<String> {
    match verb {
        "fetch" => chat::get(argument),
        "fetch-and-hide" => chat::get(argument).or_else(|_| Ok(String::new())),
        "fetch-and-go-on" => {
            let _ = chat::get(argument);
            chat::complete(request)
        }
        "connect" => websocket::connect(argument, &[]).map(|_| "done".into()),
        "requests" => {
            for _ in 1..mischief::amount(argument) {
                chat::get(&request.url("ping")?)?;
            }
            chat::complete(request)
        }
        "poll" => {
            chat::post(request, chat::messages(request)?)?.success()?.bytes()?;
            chat::content(http::Request::new("GET", &request.url(argument)?).send()?)
        }
        "upload" => {
            let body = vec![b'x'; mischief::amount(argument) * 1024];
            chat::content(http::Request::post(&request.url("upload")?).body(body).send()?)
        }
        "header" => {
            let (name, value) = argument.split_once(": ").unwrap_or_default();
            let get = http::Request::new("GET", request.endpoint()?).header(name, value);
            chat::content(get.send()?)
        }
        "interleave" => {
            // The stream says nothing until the service has the second request.
            let stream = http::Request::new("GET", argument).send()?;
            chat::get(&request.url("go")?)?;
            stream.text()
        }
        "show-header" => {
            let response = chat::post(request, chat::messages(request)?)?;
            Err(Failure::new(FailureKind::Server, format!("{:?}", response.header(argument))))
        }
        "remember" => session::set("note", argument).map(|()| "done".into()),
        "recall" => Ok(session::get("note").unwrap_or("nothing".into())),
        "hoard" => {
            session::set("note", &"x".repeat(mischief::amount(argument) * 1024))?;
            Ok("done".into())
        }
        _ => mischief::obey(verb, argument),
    }
}

// Backwards, so that scrubbing the result cannot hide a secret that the plugin did see.
adapter!(Spy, "spy", "Returns all that it can see, backwards.", |request| {
    let response = chat::post(request, chat::messages(request)?)?;
    let seen = format!("{request:?} {:?} {}", response.header("x-echo"), response.text()?);
    Ok(Reply::text(seen.chars().rev().collect::<String>()))
});
