//! With a real registry, `oras` and `cosign`, which `.ci/shipping` installs.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use witwire_testkit::{Attempt, Output, Project, REGISTRY_LOGIN, repository, wait_until};

use super::{FIRST, NEWER, WIDER, assert_refused, component, service, sha256, words};

/// `REGISTRY_LOGIN`, with the password in bcrypt.
const HTPASSWD: &str = "publisher:$2b$04$witwirewitwirewitwiree2svdmnOzDVEJc/I5IcSdA7CTCbG1zHq";
const OFFLINE_SIGN: &str =
    "cosign sign --key cosign.key --use-signing-config=false --tlog-upload=false --yes";

struct RealRegistry {
    process: Child,
    address: String,
    _folder: Project,
}

impl RealRegistry {
    fn start() -> Self {
        let (folder, port) = (
            Project::new(),
            TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
        );
        let address = format!("127.0.0.1:{port}");
        let config = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: data}}}}\nhttp: {{addr: '{address}'}}\n\
             auth: {{htpasswd: {{realm: test, path: htpasswd}}}}"
        );
        folder.write("config.yml", config).write("htpasswd", HTPASSWD);
        let mut command = Command::new("docker-registry");
        command.args(["serve", "config.yml"]).current_dir(folder.path(""));
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the registry listens", || TcpStream::connect(&address).is_ok());
        Self { process, address, _folder: folder }
    }

    /// A project with a home of its own, in which `oras` has logged in.
    fn user(&self) -> Project {
        let project = Project::new().env("COSIGN_PASSWORD", "key-password");
        let (home, (user, password)) =
            (project.path("home"), REGISTRY_LOGIN.split_once(':').unwrap());
        let project = project.env("HOME", home.to_str().unwrap());
        shell(
            &project,
            &format!("oras login --plain-http {} -u {user} -p {password}", self.address),
        )
        .exits(0);
        project
    }
}

impl Drop for RealRegistry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Runs commands in the project's folder and environment, with `witwire` on the path.
fn shell(project: &Project, script: &str) -> Output {
    let (witwire, mut shell) = (project.command(&[]), Command::new("sh"));
    let binary = witwire.get_program().to_str().unwrap();
    shell
        .args(["-ec", &format!("witwire() {{ '{binary}' \"$@\"; }}\n{script}")])
        .current_dir(project.path(""));
    shell.envs(witwire.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // The compiler stays where it is when the home folder moves.
    let home = env::home_dir().unwrap();
    for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        shell.env(name, env::var_os(name).unwrap_or(home.join(folder).into()));
    }
    shell.env("CARGO_TARGET_DIR", repository("target/guests")).env_remove("DOCKER_CONFIG");
    shell.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS").stdin(Stdio::null());
    shell.output().unwrap().into()
}

#[test]
#[ignore = "needs docker-registry, oras and cosign; run .ci/shipping"]
fn oras_and_cosign_take_what_witwire_pushes() {
    let registry = RealRegistry::start();
    let (user, reference) = (registry.user(), format!("{}/team/desk:7", registry.address));
    user.write("built.wasm", component(FIRST));
    shell(&user, "cosign generate-key-pair; cosign generate-key-pair --output-key-prefix other")
        .exits(0);
    let push = format!("plugin push built.wasm {reference} --sign cosign.key");
    shell(&user, &format!("export COSIGN_PASSWORD=wrong; witwire {push}"))
        .refused(&["password is wrong"]);
    user.run(&words(&push)).exits(0);

    shell(&user, &format!("oras pull --plain-http {reference}; cmp desk.wasm built.wasm")).exits(0);
    let verify = |key| {
        shell(&user, &format!("cosign verify --key {key}.pub --insecure-ignore-tlog {reference}"))
    };
    verify("cosign").exits(0);
    assert_ne!(verify("other").code, Some(0));
    user.run(&words(&push.replace("cosign.key", "other.key"))).exits(0);
    verify("cosign").exits(0);
    verify("other").exits(0);
}

#[test]
#[ignore = "needs docker-registry, oras and cosign; run .ci/shipping"]
fn witwire_takes_what_oras_pushes_and_cosign_signs() {
    let registry = RealRegistry::start();
    let (user, reference) = (registry.user(), format!("{}/team/desk:7", registry.address));
    shell(&user, "cosign generate-key-pair; cosign generate-key-pair --output-key-prefix other")
        .exits(0);
    let as_wasm =
        "built.wasm:application/wasm --config config.json:application/vnd.wasm.config.v0+json";
    let add = format!("plugin add {reference} --yes --json --key");
    for (version, layout, form) in
        [(FIRST, "built.wasm", ""), (NEWER, as_wasm, "--new-bundle-format=false")]
    {
        user.write("built.wasm", component(version)).write("config.json", "{}");
        shell(&user, &format!("oras push --plain-http {reference} {layout}")).exits(0);
        assert_refused(&user, &format!("{add} cosign.pub"), &["not signed"]);
        shell(&user, &format!("{OFFLINE_SIGN} {form} {reference}")).exits(0);
        assert_refused(&user, &format!("{add} other.pub"), &["not by the key"]);
        assert_eq!(
            user.run(&words(&format!("{add} cosign.pub"))).exits(0).json()["sha256"],
            sha256(version)
        );
    }

    user.write("built.wasm", component(WIDER));
    let attest = OFFLINE_SIGN.replace(" sign ", " attest --predicate config.json --type custom ");
    shell(&user, &format!("oras push --plain-http {reference} built.wasm; {attest} {reference}"))
        .exits(0);
    assert_refused(&user, "plugin update --allow-wider-wire", &["not by the key"]);
}

#[test]
#[ignore = "needs docker-registry, oras and cosign; run .ci/shipping"]
fn the_guide_works_as_written() {
    let (registry, service) = (RealRegistry::start(), service());
    let guide = fs::read_to_string(repository("docs/shipping-plugins.md")).unwrap();
    let guide = guide
        .replace("registry.example", &registry.address)
        .replace("http://127.0.0.1:8080", &service.url());
    let blocks = guide.split("```sh ").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let (author, user, teammate) =
        (registry.user(), registry.user(), registry.user().with_own_cache());
    user.write("prompts.txt", "Name a fruit.\nName a tree.\n");

    let mut sizes = Vec::new();
    for (who, commands) in blocks.map(|block| block.split_once('\n').unwrap()) {
        let hand = |from: &Project, to: &Project, name: &str| {
            fs::read(from.path(name)).into_iter().for_each(|bytes| _ = to.write(name, bytes));
        };
        hand(&author, &user, "cosign.pub");
        hand(&user, &author, "run.jsonl");
        for name in ["witwire.toml", "witwire.lock"].into_iter().filter(|_| who == "teammate") {
            hand(&user, &teammate, name);
        }
        let project = [("author", &author), ("user", &user), ("teammate", &teammate)];
        let project = project.into_iter().find(|(name, _)| *name == who).unwrap().1;
        let runs = project.run(&words("runs --json")).json();
        let commands =
            commands.replace(" RUN", &format!(" {}", runs[0]["run_id"].as_str().unwrap_or("RUN")));
        shell(project, &commands).exits(0);
        sizes.push(commands.lines().count());
    }
    assert_eq!(sizes[1..3], [4, 2]);

    let manifest =
        shell(&user, &format!("oras manifest fetch --plain-http {}/team/desk:1", registry.address));
    let manifest: Value = manifest.exits(0).json();
    assert_eq!(manifest["annotations"]["org.opencontainers.image.licenses"], "MIT");
    assert!(user.read("witwire.lock").contains("version = \"0.2.0\""));
    shell(&author, "actionlint desk/.github/workflows/plugin.yml").exits(0);

    drop(registry);
    let first = user.export()[0]["target_identifier"].clone();
    assert_eq!(teammate.send(&["desk", "Hello."]).is("answered")["target_identifier"], first);
}
