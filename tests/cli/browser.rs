//! The HTML report in real Chromium. `.ci/run` installs it and runs this.

use std::process::Command;

/// Works the report through a frame, since the report itself may run no script.
const DRIVER: &str = r#"<iframe src="report.html" onload="
  const page = this.contentDocument, style = (it) => this.contentWindow.getComputedStyle(it);
  const shown = () => [...page.querySelectorAll('.task')].filter((it) => style(it).display != 'none').length;
  const seen = [page.querySelector('h1').textContent, shown(), page.querySelectorAll('img, script, b').length];
  page.querySelector('.only-urgent').click();
  seen.push(shown(), page.querySelectorAll('.task[open] article').length, page.querySelectorAll('.task[open] .decides').length);
  seen.push([...page.querySelectorAll('summary, input')].every((it) => it.tabIndex == 0));
  for (const theme of ['light', 'dark']) { page.getElementById(theme).click(); seen.push(style(page.body).backgroundColor); }
  document.title = seen.join('|');
"></iframe>"#;

#[test]
#[ignore = "needs Chromium"]
fn the_report_filters_changes_colour_and_marks_the_deciding_event() {
    let project = crate::formats::hostile();
    project
        .write("../report.html", project.run("report --format html").stdout)
        .write("../driver.html", DRIVER);
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom";
    let mut chromium = Command::new("chromium");
    chromium
        .args(flags.split(' '))
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium
        .arg(format!("--user-data-dir={}/profile", project.outer.display()))
        .arg(project.outer.join("driver.html"));
    crate::project::finish(chromium).says(
        "<title>Verdict: regression|2|0|1|2|1|true|rgb(255, 255, 255)|rgb(20, 23, 28)</title>",
    );
}
