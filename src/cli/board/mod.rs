//! `board`: a live view of the lanes. It only reads, so it can stand beside any run.

mod screen;

use std::io::{IsTerminal, stdin, stdout};
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use self::screen::{Screen, Tab};
use super::{Exit, Out, json, views};
use crate::lifecycle::Lane;
use crate::ops::{Context, inspect, waits};
use crate::store::Package;
use crate::sys::error::{IoContext, Result};
use crate::sys::process::interrupt;
use crate::sys::progress::Progress;
use crate::text;

const REFRESH: Duration = Duration::from_secs(1);
/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);
const LOG_LINES: usize = 200;

/// Watch all packages live, with their findings, diffs and logs
///
/// It only reads, so you can leave it open during a run. Without a terminal, it prints the lanes once.
#[derive(clap::Args)]
pub struct Args {}

/// A warning would tear the screen, and come again at each refresh.
struct Silent;

impl Progress for Silent {
    fn step(&self, _: &str) {}
    fn activity(&self, _: &str, _: &str) {}
    fn rest(&self, _: &str) {}
    fn warn(&self, _: &str) {}
}

pub fn run(context: &Context, out: &Out) -> Exit {
    let packages: Vec<_> = waits::overview(context)?.into_values().collect();
    if out.is_json || !(stdout().is_terminal() && stdin().is_terminal()) {
        for lane in Lane::ALL {
            let here: Vec<_> = packages.iter().filter(|package| package.lane() == lane).collect();
            out.say(&format!("{lane} ({})", here.len()));
            for package in here {
                out.say(&format!("  {}  {}", package.id(), package.brief.title));
                package.jobs.iter().for_each(|job| out.say(&format!("    {}", job.describe())));
            }
        }
        out.json(json::packages(&packages));
        return Ok(0);
    }
    let mut context = context.clone_for_thread();
    context.progress = &Silent;
    let shown = ratatui::try_init().and_then(|mut terminal| watch(&context, &mut terminal));
    let restored = ratatui::try_restore();
    interrupt::check()?;
    shown.and(restored).at("draw on", Path::new("the terminal")).map(|()| 0)
}

fn watch(context: &Context, terminal: &mut ratatui::DefaultTerminal) -> std::io::Result<()> {
    let mut screen = Screen::default();
    let mut due = Instant::now();
    let (sender, events) = mpsc::channel();
    // A read never returns once the terminal has closed, so it happens in a thread that can be left behind.
    std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
    while !interrupt::raised() {
        if due <= Instant::now() {
            let started = Instant::now();
            refresh(context, &mut screen).unwrap_or_else(|err| screen.show(&format!("error: {err}")));
            // The diff of a large worktree must not keep a core busy.
            due = Instant::now() + REFRESH.max(started.elapsed() * 5);
        }
        terminal.draw(|frame| screen.draw(frame))?;
        let Ok(event) = events.recv_timeout(TICK) else { continue };
        let Event::Key(KeyEvent { code, modifiers, kind: KeyEventKind::Press, .. }) = event? else { continue };
        match code {
            KeyCode::Char('q') | KeyCode::Esc => break,
            KeyCode::Char('c') if modifiers.contains(KeyModifiers::CONTROL) => break,
            code if screen.press(code) => due = Instant::now(),
            _ => {}
        }
    }
    Ok(())
}

fn refresh(context: &Context, screen: &mut Screen) -> Result<()> {
    screen.set_packages(waits::overview(context)?.into_values().collect());
    let text = match (screen.chosen(), screen.tab) {
        (None, _) => "There are no packages. `git dual plan` adds some.".to_owned(),
        (Some(package), Tab::Findings) => findings(package),
        (Some(package), Tab::Diff) if package.record.work.base.is_none() && package.landed().is_none() => {
            "It has not started.".into()
        }
        (Some(package), Tab::Diff) => String::from_utf8_lossy(&inspect::diff(context, package, false)?).into_owned(),
        (Some(package), Tab::Log) => {
            let entries = inspect::log(context, package)?.map(|(event, output)| {
                format!(
                    "== {} {}\n{}",
                    event.time,
                    event.text,
                    text::last_lines(&output.unwrap_or_default(), LOG_LINES)
                )
            });
            entries.map(|entry| entry.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
        }
    };
    screen.show(&text);
    Ok(())
}

fn findings(package: &Package) -> String {
    let mut text = views::table([package]) + "\n";
    for finding in package.record.life.findings() {
        text += &views::findings(std::slice::from_ref(finding));
        text.extend(finding.output.iter().flat_map(|output| output.lines()).map(|line| format!("\n      {line}")));
    }
    if package.record.life.findings().is_empty() {
        text += "\nNo findings.";
    }
    text.extend(views::next_steps(package).map(|command| format!("\n\nnext: {command}")));
    text
}
