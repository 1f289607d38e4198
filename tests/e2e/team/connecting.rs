//! Opening a memory on a server: its URL, its schema and TLS.

use std::net::TcpListener;
use std::process::Command;

use serde_json::json;
use witwire_testkit::{Authority, Cluster, Mock, Output, Project, Schema};

use super::machine;

#[test]
fn a_password_is_not_printed_however_the_url_is_mistyped() {
    // It closes each connection at once.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let project = Project::new().on_sqlite();
    let refuses = |arguments: &[&str]| {
        let output = project.run(arguments).exits(2);
        assert!(!format!("{output:?}").contains("sesame"), "{output:?}");
        output.stderr
    };
    let url = format!("postgres://me:sesame@{server}/team");
    assert!(refuses(&["runs", "--memory", &url]).contains(&format!("postgres://{server}/team")));
    for mistyped in [
        format!("postgres://me:open/sesame@{server}/team"),
        format!("postgresql://{server}/team?pasword=sesame"),
        format!("postgres:/me:sesame@{server}/team"),
        format!("me:sesame@{server}/team"),
        format!("mysql://me:sesame@{server}/team"),
        "user=me password = sesame".to_owned(),
    ] {
        refuses(&["send", "echo", "hi", "--memory", &mistyped]);
    }
    refuses(&["runs", &url]);
    refuses(&["show", &url]);
    refuses(&["export", &format!("--format={url}")]);
    refuses(&["memory", "copy", &url, "copy.db"]);
    assert_eq!(project.files(""), [] as [&std::path::Path; 0]);
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn the_password_may_come_from_the_environment_and_a_wrong_one_sends_nothing() {
    let schema = Schema::required();
    let (mock, password) = (Mock::replying(), schema.password());
    let with_password = |password| {
        let url = schema.url().replace(&format!(":{}@", schema.password()), "@");
        let project = Project::with_chat_bot(&mock.url(), "").on_sqlite();
        project.env("WITWIRE_MEMORY", &url).env("PGPASSWORD", password).run(&["send", "bot", "hi"])
    };
    let refusal = with_password("sesame").refused(&["password authentication failed"]);
    assert!(!refusal.stderr.contains("sesame"));
    assert_eq!(mock.calls(), 0);
    with_password(&password).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn reading_makes_no_tables_and_a_newer_schema_or_foreign_tables_are_refused_untouched() {
    let schema = Schema::required();
    let project = machine(&schema.url());
    let tables =
        "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()";
    assert!(project.export().is_empty());
    assert_eq!(schema.sql(tables), json!([]));

    schema.execute("CREATE TABLE scores (game TEXT)");
    project.run(&["send", "echo", "hi"]).refused(&["scores", "of their own"]);
    assert_eq!(schema.sql(tables), json!([["scores"]]));

    schema.execute("DROP TABLE scores");
    project.send(&["echo", "hi"]);
    schema.execute("UPDATE witwire SET schema_version = 9999");
    for command in [&["send", "echo", "hi"][..], &["export"]] {
        project.run(command).refused(&["9999", "newer"]);
    }
    assert_eq!(schema.sql("SELECT COUNT(*) FROM attempts"), json!([[1]]));
}

#[test]
#[ignore = "needs PostgreSQL; run .ci/postgres test"]
fn tls_is_checked_as_far_as_sslmode_asks() {
    let cluster = Cluster::start();
    let (ours, project) = (Authority::new("ours"), Project::new().on_sqlite());
    project.write("ours.pem", ours.pem()).write("theirs.pem", Authority::new("theirs").pem());
    let open =
        |query: &str| project.run(&["runs", "--memory", &format!("{}?{query}", cluster.url())]);
    // The same server under a name that its certificate does not have.
    let elsewhere = "host=elsewhere.invalid&hostaddr=127.0.0.1";

    open("sslmode=prefer").exits(0);
    open("sslmode=require").refused(&["does not support TLS"]);
    open("sslmode=verify-full").refused(&["sslrootcert"]);
    open("sslmode=require&sslrootcert=system").refused(&["verify-full"]);
    open("sslmode=strict").refused(&["sslmode must be"]);

    cluster.require_tls_as(&ours.issue("127.0.0.1"), None);
    open("sslmode=disable").refused(&["no encryption"]);
    for query in ["", "sslmode=allow", "sslmode=require&channel_binding=require"] {
        open(query).exits(0);
    }
    for query in ["sslmode=prefer", "sslmode=require", "sslmode=verify-ca"] {
        open(&format!("{query}&sslrootcert=theirs.pem")).refused(&["UnknownIssuer"]);
    }
    open("sslrootcert=system").refused(&["UnknownIssuer"]);
    open(&format!("sslmode=verify-ca&sslrootcert=ours.pem&{elsewhere}")).exits(0);
    open(&format!("sslmode=verify-full&sslrootcert=ours.pem&{elsewhere}"))
        .refused(&["not valid for name"]);
    let verified = format!("{}?sslmode=verify-full&sslrootcert=ours.pem", cluster.url());
    project.send(&["echo", "hi", "--memory", &verified]);

    // Self-signed and with only a common name, as PostgreSQL's manual makes them.
    let self_signed = |file: &str, name: &str| {
        let mut openssl = Command::new("openssl");
        openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '));
        openssl.args(["-subj", &format!("/CN={name}"), "-out", &format!("{file}.crt")]);
        openssl.args(["-keyout", &format!("{file}.key")]).current_dir(project.path(""));
        Output::from(openssl.output().unwrap()).exits(0);
        ["crt", "key"]
            .map(|end| std::fs::read_to_string(project.path(&format!("{file}.{end}"))).unwrap())
    };
    let ([certificate, key], [client, _]) =
        (self_signed("server", "127.0.0.1"), self_signed("client", "witwire"));
    cluster.require_tls(&certificate, &key, Some(&client));
    let (pinned, own) =
        ("sslmode=verify-full&sslrootcert=server.crt", "sslcert=client.crt&sslkey=client.key");
    open(&format!("{pinned}&{own}")).exits(0);
    open(&format!("{pinned}&{own}&{elsewhere}")).refused(&["not valid for name"]);
    open(pinned).refused(&["client certificate"]);
}
