//! The digest's page, for a large plan whose texts are full of markup.

use serde_json::json;

use crate::world::World;

const MARKUP: &str = "</summary></dd><script>document.title='ran'</script><img src=x onerror=alert(1)>\"'";

/// Twenty-four seals as a teammate's clone has them, and `../digest.html`.
fn page() -> World {
    let world = World::new();
    let mut script = String::from("set -e\nmkdir migrations\n");
    for number in 1..=24 {
        let mut receipt = json!({
            "schema": 1, "tree": "TREE", "title": format!("Import part {number} of the ledger"), "rounds": 1,
            "package": format!("WP-{number}"), "uid": format!("u{number}"), "base": "BASE",
            "seconds": 40 * number, "cost": {"cost_usd": 0.31}, "coverage": ["coverage.py"],
            "criteria": [{"text": "A row with no date is refused", "checks": ["pytest tests/test_rows.py"]}],
            "depends_on": if number % 3 == 0 || number == 4 { vec![format!("u{}", number / 2), "u1".into()] } else { vec![] },
        });
        let mut edit = format!("seq 40 > src/part{number}");
        match number {
            2 => {
                receipt["title"] = MARKUP.into();
                receipt["risks"] = json!([{"round": 1, "text": format!("BREAKING: {MARKUP}")}]);
                world.write("../markup", format!("{MARKUP}\n{}\n", "x".repeat(5000)));
                edit = "cp ../markup 'migrations/<b>.sql'".into();
            }
            3 => {
                receipt["notes"] = json!([{"rule": "untested-lines", "path": "src/part3", "line": 10, "end_line": 12}])
            }
            4 => receipt["questions"] = json!([{"round": 1, "text": "Should a blank line count as a row?"}]),
            5 => edit = "seq 50000 > src/large".into(),
            _ => {}
        }
        world.write(format!("../receipt{number}"), receipt.to_string());
        script += &format!(
            "{edit}; git add src migrations; git commit -qm 'T\n\nWork-Package: WP-{number}\nWork-Package-Id: u{number}'\n\
             sed -e s/TREE/$(git rev-parse HEAD^{{tree}})/ -e s/BASE/$(git rev-parse HEAD^)/ ../receipt{number} | \
             git notes --ref=dual add -F -\n"
        );
    }
    world.sh(&format!("{script}git dual digest --html ../digest.html"));
    world
}

#[test]
fn the_page_is_bounded_and_holds_markup_only_as_text() {
    let page = page().read("../digest.html");
    assert!(page.len() < 500_000, "{} bytes", page.len());
    assert!(page.contains("&lt;script&gt;") && !["<script", "<img", "<b>.sql"].iter().any(|tag| page.contains(tag)));
}

#[test]
#[ignore = "needs Chromium and Playwright; .ci/browser runs it"]
fn real_browser_shows_the_page_in_light_and_dark() {
    let tools = std::env::var("GIT_DUAL_TEST_BROWSER").expect("run .ci/browser");
    let world = page();
    let status = std::process::Command::new("node")
        .arg(format!("{tools}/digest-page.mjs"))
        .args([which::which("chromium").unwrap(), world.root.join("digest.html")])
        .args([MARKUP, &tools])
        .status();
    assert!(status.unwrap().success());
}
