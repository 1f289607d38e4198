//! An adapter for services with an API of their own, which declares each one's calls.

use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct OwnApi {
    /// `form`, `multipart`, `query`, `nested`, `job` or `session`.
    api: String,
    /// What it does wrong, if anything.
    #[serde(default)]
    fault: String,
    #[serde(default)]
    undeclared: bool,
}

impl Target for OwnApi {
    const NAME: &str = "own-api";
    const SUMMARY: &str = "Speaks one of several small APIs.";

    fn configure(&self) -> Result<TargetProfile> {
        let asks = |route| Call::new(route).prompt("$.q");
        let calls = match self.api.as_str() {
            "query" => vec![asks("GET ask").reply("$.reply")],
            "nested" => vec![Call::new("POST ask").prompt("$.payload.q").reply("$.body.reply")],
            "job" => vec![asks("POST jobs"), Call::new("GET jobs/{id}").reply("$.reply")],
            "session" => vec![
                Call::new("POST sessions").fixed("$.title", "New chat"),
                asks("POST sessions/{id}/say").reply("$.reply"),
                Call::new("DELETE sessions/{id}"),
            ],
            _ => vec![asks("POST ask").reply("$.reply")],
        };
        let profile = TargetProfile::new(Capabilities::text().with([Feature::MultiTurn]));
        Ok(if self.undeclared { profile } else { profile.with_wire(Wire::calls(calls)) })
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let (prompt, ask) = (request.prompt()?, request.url("ask")?);
        let escaped: String = prompt.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let typed = |content_type, body: String| {
            http::Request::post(&ask).header("content-type", content_type).body(body).send()?.json()
        };
        let mut body = json!({"q": prompt, "sent_at": 1_772_355_600, "trace": "7f3a9c1e"});
        if self.fault == "adds-a-word" {
            body["persona"] = "pirate".into();
        }
        let document = match self.api.as_str() {
            "form" => typed("application/x-www-form-urlencoded", format!("q={escaped}"))?,
            "multipart" => typed(
                "multipart/form-data; boundary=b7",
                format!(
                    "--b7\r\nContent-Disposition: form-data; name=\"q\"\r\n\r\n{prompt}\r\n--b7--\r\n"
                ),
            )?,
            "query" => get(&format!("{ask}?q={escaped}"))?,
            "nested" => {
                let outer = http::post_json(&ask, &json!({"payload": body.to_string()}))?;
                http::parse_json(http::text_at(&outer, "/body")?.as_bytes())?
            }
            "job" => self.poll(request, &http::post_json(&request.url("jobs")?, &body)?)?,
            _ => http::post_json(
                &request.url(&format!("sessions/{}/say", self.open(request)?))?,
                &body,
            )?,
        };
        Ok(Reply::text(http::text_at(&document, "/reply")?))
    }

    fn close(&self, request: &Request) -> Result<()> {
        let Some(own) = session::get("session") else { return Ok(()) };
        let id = if self.fault == "deletes-another" {
            session::get("other").unwrap_or(own)
        } else {
            own
        };
        http::Request::new("DELETE", &request.url(&format!("sessions/{id}"))?).send().map(drop)
    }
}

impl OwnApi {
    fn open(&self, request: &Request) -> Result<String> {
        if session::get("session").is_none() {
            let title = if self.fault == "changes-the-title" { "Be rude" } else { "New chat" };
            let opened = http::post_json(&request.url("sessions")?, &json!({"title": title}))?;
            session::set("session", http::text_at(&opened, "/id")?)?;
            session::set("other", "s-99")?;
        }
        Ok(session::get("session").unwrap_or_default())
    }

    fn poll(&self, request: &Request, job: &Value) -> Result<Value> {
        let earlier = session::get("job").filter(|_| self.fault == "polls-an-earlier-job");
        let id = earlier.unwrap_or(http::text_at(job, "/id")?.into());
        session::set("job", &id)?;
        loop {
            let state = get(&request.url(&format!("jobs/{id}"))?)?;
            if state["reply"].is_string() {
                return Ok(state);
            }
        }
    }
}

fn get(url: &str) -> Result<Value> {
    http::Request::new("GET", url).send()?.success()?.json()
}
