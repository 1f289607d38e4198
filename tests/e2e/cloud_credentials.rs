//! Where the host finds AWS keys and Google's credentials. `tests/services` checks the signatures.

use serde_json::{Value, json};
use witwire_testkit::{Answer, Attempt, Mock, Project};

const SECRET: &str = "wJalrXUtnFEMI/K7MDENG+bPxRfiCY";
const PROFILES: &str = "\u{feff}[default]\r\naws_access_key_id = AKIDDEFAULT\r\naws_secret_access_key = s1-41e07b9d\r\n\
    [profile qa]\r\nregion = eu-west-3\r\ncredential_process = cat \"my keys.json\"\r\n";

/// Says back the headers that it got.
fn service() -> Mock {
    Mock::start(|seen| Answer::chat(&format!("{:?}", seen.headers)))
}

/// The `Authorization` of one send, which must leave none of `secrets` in the record.
#[track_caller]
fn authorization(project: &Project, service: &Mock, secrets: &[&str]) -> String {
    project.send(&["bot", "hi"]).is("answered");
    secrets
        .iter()
        .for_each(|secret| assert!(!project.run(&["export"]).stdout.contains(secret), "{secret}"));
    service.seen().pop().unwrap().header("authorization").unwrap().into()
}

fn keys(id: &str) -> Value {
    json!({"AccessKeyId": id, "SecretAccessKey": SECRET, "SessionToken": "FwoGZXIvYXdz41e07b9d"})
}

#[test]
fn aws_keys_come_from_a_command_the_environment_or_a_profile_in_that_order() {
    let service = service();
    for (auth, has_variables, scope) in [
        (
            "auth = { aws = {}, command = ['cat', 'command.json'] }",
            true,
            "AKIDCOMMAND/ us-west-2/bedrock/",
        ),
        ("auth.aws.service = 'execute-api'", true, "AKIDVARIABLE/ us-west-2/execute-api/"),
        ("auth.aws.profile = 'qa'", false, "AKIDPROCESS/ eu-west-3/bedrock/"),
        (
            "auth.aws = { profile = 'qa', region = 'sa-east-1' }",
            true,
            "AKIDPROCESS/ sa-east-1/bedrock/",
        ),
        ("auth.aws.region = 'us-east-1'", false, "AKIDDEFAULT/ us-east-1/bedrock/"),
    ] {
        let mut project =
            Project::with_chat_bot(&service.url(), auth).env("AWS_CONFIG_FILE", "profiles");
        if has_variables {
            project = project
                .env("AWS_ACCESS_KEY_ID", "AKIDVARIABLE")
                .env("AWS_SECRET_ACCESS_KEY", SECRET)
                .env("AWS_REGION", "us-west-2");
        }
        project.write("profiles", PROFILES).write("command.json", keys("AKIDCOMMAND").to_string());
        project.write("my keys.json", keys("AKIDPROCESS").to_string());
        let sent = authorization(&project, &service, &[SECRET, "FwoGZXIvYXdz41e07b9d"]);
        assert!(scope.split(' ').all(|part| sent.contains(part)), "{auth}: {sent}");
    }
}

#[test]
fn a_metadata_service_is_asked_only_when_the_config_says_so() {
    let service = service();
    let metadata = Mock::start(|seen| {
        match (seen.path.rsplit('/').next(), seen.header("x-aws-ec2-metadata-token")) {
            _ if seen.header("metadata-flavor") == Some("Google") => {
                Answer::json(200, json!({"access_token": "ya29.41e07b9d"}))
            }
            _ if seen.method == "PUT" => Answer::new(200, "text/plain", "AQAEA41e07b9d"),
            (Some(""), Some("AQAEA41e07b9d")) => Answer::new(200, "text/plain", "tester"),
            (Some("tester"), Some("AQAEA41e07b9d")) => Answer::json(200, keys("AKIDINSTANCE")),
            _ => Answer::json(401, json!({})),
        }
    });
    for (cloud, sign) in [("aws", "AKIDINSTANCE/"), ("google", "Bearer ya29.41e07b9d")] {
        let project = |is_allowed: bool| {
            Project::with_chat_bot(
                &service.url(),
                &format!("auth.{cloud}.instance_metadata = {is_allowed}"),
            )
            .env("AWS_REGION", "us-east-1")
            .env("AWS_CONFIG_FILE", "none")
            .env("AWS_SHARED_CREDENTIALS_FILE", "none")
            .env("CLOUDSDK_CONFIG", "none")
            .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &metadata.url())
            .env("GCE_METADATA_HOST", &format!("127.0.0.1:{}", metadata.port()))
        };
        let before = metadata.calls();
        project(false).run(&["send", "bot", "hi"]).refused(&["instance_metadata = true"]);
        assert_eq!(metadata.calls(), before);
        assert!(authorization(&project(true), &service, &[SECRET, "41e07b9d"]).contains(sign));
    }
}

#[test]
fn expired_aws_keys_are_fetched_again() {
    let expired = Answer::json(403, json!({"message": "expired"}))
        .header("x-amzn-errortype", "ExpiredTokenException");
    let service = Mock::in_turn([expired, Answer::chat("Hello.")]);
    let auth =
        "auth = { aws.region = 'us-east-1', command = ['sh', '-c', 'echo >>runs; cat keys.json'] }";
    let project = Project::with_chat_bot(&service.url(), auth);
    project.write("keys.json", keys("AKID").to_string()).send(&["bot", "hi"]).is("answered");
    assert_eq!(std::fs::read(project.path("runs")).unwrap(), b"\n\n");
}

fn google(service: &Mock, mut file: Value) -> (Project, Mock) {
    let tokens = Mock::always(Answer::json(
        200,
        json!({"access_token": "ya29.41e07b9d", "expires_in": 3599}),
    ));
    file["token_uri"] = tokens.url().into();
    let project = Project::with_chat_bot(&service.url(), "auth.google = {}")
        .env("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
    project.write("key.json", file.to_string());
    (project, tokens)
}

#[test]
fn a_google_user_trades_a_refresh_token_and_other_kinds_are_refused() {
    let service = service();
    let user = json!({"type": "authorized_user", "client_id": "cli", "client_secret": "d-FL95Q19q7", "refresh_token": "1//0gTq83kd"});
    let (project, tokens) = google(&service, user);
    assert_eq!(
        authorization(&project, &service, &["41e07b9d", "FL95Q19q7", "0gTq83kd"]),
        "Bearer ya29.41e07b9d"
    );
    let form = "grant_type=refresh_token&client_id=cli&client_secret=d-FL95Q19q7&refresh_token=1%2F%2F0gTq83kd";
    assert_eq!(tokens.seen()[0].text(), form);
    google(&service, json!({"type": "external_account"}))
        .0
        .run(&["send", "bot", "hi"])
        .refused(&["external_account", "auth.command"]);
}
