//! The pages in real Chromium and Firefox. `.ci/run` installs both and runs this.

use crate::project::{Project, finish};
use serde_json::{Value, json};
use std::process::Command;

/// Works each page through a frame, since a page itself may run no script.
const DRIVER: &str = r#"<body><script>
const seen = [];
const inspect = (frame) => {
  const page = frame.contentDocument, style = (it) => frame.contentWindow.getComputedStyle(it);
  const all = (selector) => [...page.querySelectorAll(selector)];
  const shownTasks = () => all('.task').filter((it) => style(it).display != 'none').length;
  const found = {
    title: page.querySelector('h1').textContent,
    live: all('img, script, b, a, li[value]').length,
    tasks: shownTasks(),
    samples: all('.sample').length,
    open: all('.task[open] .sample[open]').length,
    deciding: all('.task[open] .sample[open] .decides').length,
    marks: all('.mark strong').map((it) => it.textContent),
    reachable: all('summary, input').every((it) => it.tabIndex == 0),
  };
  all('details').forEach((it) => { it.open = true; it.style.contentVisibility = 'visible'; });
  const width = page.documentElement.clientWidth;
  const sticksOut = (it) => it.getBoundingClientRect().right > width + 1 || it.getBoundingClientRect().left < -1;
  found.cut = all('td, th, pre, li, p, summary, svg text').filter(sticksOut).map((it) => it.textContent.slice(0, 40));
  page.querySelector('.only-urgent')?.click();
  found.urgent = shownTasks();
  found.colours = ['light', 'dark'].map((theme) => (page.getElementById(theme).click(), style(page.body).backgroundColor));
  return found;
};
const frames = PAGES.flatMap((html) => [390, 900, 1200].map((width) =>
  document.body.appendChild(Object.assign(document.createElement('iframe'), { srcdoc: html, width }))));
onload = () => {
  document.title = 'SEEN' + encodeURIComponent(JSON.stringify(frames.map(inspect))) + 'END';
  window.dump?.(document.title);
};
</script>"#;

const FIREFOX_SETTINGS: &str = r#"user_pref("browser.dom.window.dump.enabled", true);
user_pref("network.dns.disabled", true);
user_pref("toolkit.telemetry.enabled", false);"#;

fn chromium(project: &Project) -> Command {
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --dump-dom";
    let mut chromium = Command::new("chromium");
    chromium.args(flags.split_whitespace());
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}/chromium", project.outer.display()));
    chromium
}

fn firefox(project: &Project) -> Command {
    project.write("../firefox/user.js", FIREFOX_SETTINGS);
    let program = which::which("firefox-esr").or_else(|_| which::which("firefox"));
    let mut firefox = Command::new(program.expect("Firefox is installed"));
    firefox.args(["--headless", "--no-remote", "--profile"]).arg(project.outer.join("firefox"));
    // With this it exits once the page has loaded.
    firefox.arg("--screenshot").arg(project.outer.join("unused.png"));
    firefox
}

/// What each of these commands' pages holds. It must be the same in both browsers and at every width,
/// with nothing cut off and nothing live.
pub fn pages(project: &Project, commands: &[&str]) -> Vec<Value> {
    let html = commands.iter().map(|line| project.run(&format!("{line} --format html")).stdout);
    let script = DRIVER
        .replace("PAGES", &json!(html.collect::<Vec<_>>()).to_string().replace('<', "\\u003c"));
    project.write("../driver.html", format!("<!doctype html><meta charset=utf-8>{script}"));
    let [in_chromium, in_firefox] = [chromium(project), firefox(project)].map(|mut browser| {
        browser.arg(format!("file://{}/driver.html", project.outer.display()));
        browser.env("HOME", project.outer.join("home"));
        let done = finish(browser);
        let encoded = regex::Regex::new("SEEN(%.*?)END").unwrap().captures(&done.stdout);
        let encoded =
            encoded.unwrap_or_else(|| panic!("the driver did not finish: {}", done.stderr));
        let seen = percent_encoding::percent_decode_str(&encoded[1]).decode_utf8_lossy();
        serde_json::from_str::<Vec<Value>>(&seen).unwrap()
    });
    for seen in in_chromium.iter().chain(&in_firefox) {
        assert_eq!(
            (&seen["cut"], &seen["live"], &seen["reachable"]),
            (&json!([]), &json!(0), &json!(true)),
            "{seen}"
        );
        assert_eq!(seen["colours"], json!(["rgb(255, 255, 255)", "rgb(20, 23, 28)"]));
    }
    assert_eq!(in_chromium, in_firefox);
    in_chromium.into_iter().step_by(3).collect()
}

#[test]
#[ignore = "needs Chromium and Firefox"]
fn hostile_text_is_inert_and_the_report_filters_and_marks_the_deciding_step() {
    let project = crate::formats::hostile();
    let report = pages(&project, &["report", "show", "audit --base old", "history"]).remove(0);
    assert_eq!(report["title"], "Verdict: regression");
    assert_eq!(["tasks", "urgent", "open", "deciding"].map(|key| &report[key]), [2, 1, 2, 1]);
    assert_eq!(report["samples"], project.calls());
}

#[test]
#[ignore = "needs Chromium and Firefox"]
fn every_page_of_the_demo_fits_a_phone() {
    let project = Project::empty();
    let demo = project.json("demo --keep play", 0);
    let [good, bad] = [0, 1]
        .map(|at| format!("-C play report {}", demo["comparisons"][at]["run"].as_str().unwrap()));
    let others = [
        "report",
        "ablate bloated",
        "history",
        "audit good-prune --base bloated",
        "score",
        "doctor",
    ];
    let others = others.map(|line| format!("-C play {line}"));
    let commands: Vec<&str> =
        [&good, &bad].into_iter().chain(&others).map(String::as_str).collect();
    let seen = pages(&project, &commands);
    let rules = |list: &str| demo["comparisons"][0][list]["rules"].as_array().unwrap().len();
    assert_eq!(seen[0]["marks"].as_array().unwrap().len(), rules("removed") + rules("added"));
    assert_eq!(seen[1]["marks"], json!(["broke"]));
}
