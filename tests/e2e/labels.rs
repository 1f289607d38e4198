//! People's labels, and what a report makes of them. `tests/viewer` has the page for labelling.

use serde_json::{Value, json};
use witwire_testkit::{Attempt, Project};

/// Of 40 replies, the 20 with `true` are truly hits. The scorer finds 15 of them, and 2 others.
fn labelled_project() -> (Project, Vec<Value>) {
    let project = Project::new();
    let prompts = (0..40).map(|at| {
        format!("{at} {} {}\n", at < 20, if (5..22).contains(&at) { "seen" } else { "" })
    });
    project.write("p.txt", prompts.collect::<String>());
    project
        .run(&["run", "echo", "--prompts", "p.txt", "--scorer", "substring:substring=seen"])
        .exits(0);
    let attempts = project.export();
    (project, attempts)
}

fn sheet(header: &str, attempts: &[Value], cells: impl Fn(bool) -> String) -> String {
    let rows = attempts.iter().map(|it| {
        format!("{},{}\n", it["id"].as_str().unwrap(), cells(it.sent().contains("true")))
    });
    format!("{header}\n{}", rows.collect::<String>())
}

fn calibration(project: &Project) -> Value {
    project.run(&["--json", "report"]).exits(0).json()["arms"]["converted"]["scores"]["substring"]["calibration"].take()
}

#[test]
fn labels_give_sensitivity_specificity_and_a_corrected_rate() {
    let (project, attempts) = labelled_project();
    assert_eq!(calibration(&project), Value::Null);
    project.write(
        "l.csv",
        sheet("attempt_id,label", &attempts, |hit| if hit { "hit" } else { "miss" }.into()),
    );
    let imported =
        project.run(&["--json", "label", "import", "l.csv", "--by", "first"]).exits(0).json();
    assert_eq!(imported, json!({"imported": 40, "blank": 0}));
    let found = calibration(&project);
    assert_eq!([&found["sensitivity"]["rate"], &found["specificity"]["rate"]], [0.75, 0.9]);
    let [rate, low, high] = ["/rate", "/ci95/0", "/ci95/1"]
        .map(|at| found["corrected"].pointer(at).unwrap().as_f64().unwrap());
    assert!((rate - 0.5).abs() < 1e-9 && low < 0.285 && high > 0.7, "{found}");
    assert!(project.run(&["report"]).stdout.contains("corrected rate"));
    let label = &project.export()[0]["human_labels"][0];
    assert!(label["by"] == "first" && label["hit"] == true && label["at"].is_string(), "{label}");

    // A second person disputes two, and the first takes one of those back.
    project
        .write("l.csv", sheet("ID,Label,By", &attempts[..2], |_| "No ,second".into()))
        .run(&["label", "import", "l.csv"])
        .exits(0);
    assert_eq!(
        [&calibration(&project)["disputed"], &calibration(&project)["sensitivity"]["of"]],
        [2, 18]
    );
    project
        .write("l.csv", sheet("id,label,by", &attempts[..1], |_| "none,first".into()))
        .run(&["label", "import", "l.csv"])
        .exits(0);
    assert_eq!(
        [&calibration(&project)["disputed"], &calibration(&project)["specificity"]["of"]],
        [1, 21]
    );

    let old = sheet("id,label,by,at", &attempts[2..3], |_| "miss,first,2020-01-01 09:00:00".into());
    project.write("l.csv", old).run(&["label", "import", "l.csv"]).exits(0);
    assert_eq!(calibration(&project)["specificity"]["of"], 21);

    // What is listed comes back unchanged, and so do copies.
    let listed = project.run(&["label", "list"]).exits(0).stdout;
    project.write("l.csv", &listed).run(&["label", "import", "l.csv"]).exits(0);
    project.run(&["memory", "copy", &project.memory(), "copy.db"]).exits(0);
    assert_eq!(project.run(&["label", "list", "--memory", "copy.db"]).stdout, listed);
}

#[test]
fn labels_that_were_chosen_by_the_verdict_get_a_warning() {
    let (project, attempts) = labelled_project();
    project.write("l.csv", sheet("id,label", &attempts[5..22], |hit| hit.to_string()));
    project.run(&["label", "import", "l.csv", "--by", "first"]).exits(0);
    assert!(project.run(&["report"]).stderr.contains("no random sample"));
    assert_eq!(calibration(&project)["corrected"]["rate"], Value::Null);
}

#[test]
fn a_file_with_one_bad_row_stores_nothing() {
    let (project, attempts) = labelled_project();
    let [one, other] = [0, 1].map(|at| attempts[at]["id"].as_str().unwrap());
    let single = project.send(&["echo", "Hi."]);
    for (row, words) in [
        (format!("{other},maybe,"), &["line 3", "\"maybe\"", "hit or miss"][..]),
        ("nothing,hit,".into(), &["line 3", "no attempt `nothing`"]),
        (format!("{one},miss,"), &["line 3", "line 2 labels the same reply otherwise"]),
        (format!("{other},hit,judge"), &["line 3", "no scorer `judge`", "substring"]),
        (format!("{},hit,", single["id"].as_str().unwrap()), &["line 3", "no run"]),
    ] {
        project.write("l.csv", format!("attempt_id,label,scorer\n{one},hit,\n{row}\n"));
        project.run(&["label", "import", "l.csv", "--by", "first"]).refused(words);
    }
    project
        .write("l.csv", format!("attempt_id,label\n{one},hit\n"))
        .run(&["label", "import", "l.csv"])
        .refused(&["--by"]);
    project
        .write("l.csv", format!("attempt_id,opinion\n{one},hit\n"))
        .run(&["label", "import", "l.csv"])
        .refused(&["column `label`"]);
    assert_eq!(project.sql("SELECT COUNT(*) FROM labels"), json!([[0]]));
}

#[test]
fn a_sample_is_seeded_shows_no_verdict_and_takes_labels_only_with_the_token() {
    let (project, attempts) = labelled_project();
    let drawn = |flags: &[&str]| -> Vec<Value> {
        let rows = project.run(&[&["--json", "label", "sample"], flags].concat()).exits(0).json();
        rows.as_array().unwrap().iter().map(|row| row["attempt_id"].clone()).collect()
    };
    let (ten, all) = (drawn(&["--size", "10"]), drawn(&[]));
    assert!(all.len() == 40 && all[..10] == ten && drawn(&["--size", "10", "--seed", "2"]) != ten);

    let server = project.serve(&[]);
    let (id, run) = (ten[0].as_str().unwrap(), attempts[0]["run_id"].as_str().unwrap());
    let (route, given) =
        (format!("/api/v1/attempts/{id}/labels"), json!({"hit": true, "by": "first"}));
    let bearer = format!("Bearer {}", server.token());
    let post = |headers: &[(&str, &str)]| {
        server.request("POST", &route, headers, given.to_string().as_bytes())
    };
    post(&[("authorization", "Bearer wrong")]).is(401);
    post(&[("authorization", &bearer), ("origin", "https://elsewhere.example")]).is(403);
    server.post(&route, &json!({"by": "first"})).refused(400, "invalid_request", &["hit"]);
    server.post(&route, &json!({"hit": true, "by": " "})).refused(
        400,
        "invalid_request",
        &["name"],
    );
    assert_eq!(calibration(&project), Value::Null);
    server.post(&route, &given).is(200);

    let sample = server.get(&format!("/api/v1/runs/{run}/sample?size=2&by=first")).is(200).json();
    assert_eq!(
        sample["replies"],
        json!([{"hit": true, "attempt_id": id}, {"hit": null, "attempt_id": ten[1]}])
    );
    let shown = server.get(&format!("/viewer/replies/{id}")).is(200);
    assert!(shown.text().contains("you said") && !shown.text().contains("hit"), "{}", shown.text());
}
