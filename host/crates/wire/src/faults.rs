//! What a bad status or a broken connection means.

use std::error::Error;
use std::time::{Duration, SystemTime};

use witwire_core::{ErrorKind, Exchange, Failure, Retry};

use super::client::PrivateAddress;
use super::tunnel::Refused;

const PROXY_LOGIN: &str =
    "the proxy wants a login; set HTTPS_PROXY or HTTP_PROXY to http://USER:PASSWORD@HOST:PORT";

/// The fault in a response's head, if its status is 300 or above.
pub fn of_status(exchange: &Exchange) -> Option<Failure> {
    let status = exchange.status.filter(|status| *status >= 300)?;
    let mut message = format!("HTTP {status} from {}", exchange.url);
    if let (300..400, Some(location)) = (status, exchange.response_header("location")) {
        message += &format!(
            ", a redirect to {location}, which is never followed; set `endpoint` to the final address"
        );
    }
    if status == 407 {
        message += &format!(": {PROXY_LOGIN}");
    }
    let retry = match (exchange.response_header("x-should-retry"), status) {
        (Some("false"), _) => Retry::Never,
        (_, 401 | 429) => Retry::Unprocessed,
        _ => Retry::ByKind,
    };
    let retry_after = retry_after(
        exchange.response_header("retry-after-ms"),
        exchange.response_header("retry-after"),
        SystemTime::now(),
    );
    Some(Failure { retry, retry_after, ..Failure::new(ErrorKind::of_status(status), message) })
}

fn retry_after(
    milliseconds: Option<&str>,
    header: Option<&str>,
    now: SystemTime,
) -> Option<Duration> {
    let number = |text: &str, scale: f64| {
        let seconds = text.trim().parse::<f64>().ok().filter(|number| number.is_finite())? * scale;
        Duration::try_from_secs_f64(seconds.min(u32::MAX.into())).ok()
    };
    let date = |text: &str| {
        Some(httpdate::parse_http_date(text.trim()).ok()?.duration_since(now).unwrap_or_default())
    };
    milliseconds
        .and_then(|text| number(text, 0.001))
        .or_else(|| header.and_then(|text| number(text, 1.0).or_else(|| date(text))))
}

/// `place` says where the request went, and by which route.
pub fn of_transport(error: reqwest::Error, place: &str) -> Failure {
    let never_connected = error.is_connect();
    // The URL may hold a key.
    of_connection(&error.without_url(), never_connected, place)
}

pub fn of_connection(error: &(dyn Error + 'static), never_connected: bool, place: &str) -> Failure {
    let causes: Vec<_> = std::iter::successors(Some(error), |error| cause(*error)).collect();
    if let Some(private) = causes.iter().find_map(|cause| cause.downcast_ref::<PrivateAddress>()) {
        return Failure::new(ErrorKind::Denied, private.to_string());
    }
    if let Some(tls) = causes.iter().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        let fix = match tls {
            rustls::Error::InvalidCertificate(_) => {
                "if the server's certificate is self-signed or from a private CA, set `ca_file`"
            }
            rustls::Error::AlertReceived(_) => {
                "if the server wants a client certificate, check `client_cert` and `client_key`"
            }
            _ => "check that the endpoint speaks TLS",
        };
        return Failure::new(
            ErrorKind::Connection,
            format!("TLS failed for {place}: {tls}; {fix}"),
        )
        .with_retry(Retry::Never);
    }
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    // The type of reqwest's own error for a tunnel is private.
    if matches!(error.downcast_ref(), Some(Refused(407)))
        || root.ends_with("proxy authorization required")
    {
        Failure::new(ErrorKind::Auth, format!("HTTP 407 on the way to {place}: {PROXY_LOGIN}"))
            .with_retry(Retry::Never)
    } else if never_connected {
        Failure::new(ErrorKind::Connection, format!("cannot connect to {place}: {root}"))
            .with_retry(Retry::Unprocessed)
    } else {
        Failure::new(ErrorKind::Connection, format!("the connection to {place} was cut: {root}"))
    }
}

/// `io::Error::source` skips the error that it wraps.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(inner) => Some(inner),
        None => error.source(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_all_its_forms() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:30 GMT").unwrap();
        let wait = |milliseconds, header| {
            retry_after(milliseconds, header, now).map(|wait| wait.as_millis())
        };
        assert_eq!(wait(Some("250"), Some("9")), Some(250));
        assert_eq!(wait(None, Some("1.5")), Some(1500));
        assert_eq!(wait(None, Some("Sun, 06 Nov 1994 08:49:37 GMT")), Some(7000));
        assert_eq!(wait(None, Some("Sunday, 06-Nov-94 08:49:37 GMT")), Some(7000));
        assert_eq!(wait(None, Some("Sun Nov  6 08:49:00 1994")), Some(0));
        for nonsense in ["-1", "NaN", "soon", "1e400"] {
            assert_eq!(wait(Some(nonsense), Some(nonsense)), None);
        }
    }
}
