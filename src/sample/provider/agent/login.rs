//! Lends the user's login to a sample, and brings a refreshed one back.
//!
//! A refresh token may work only once. So a copy that the CLI has refreshed is written back within
//! moments, a newer login is passed on to running samples, and near its expiry samples run one at
//! a time.

use crate::sample::sandbox::home;
use anyhow::{Context, Result, ensure};
use base64::Engine;
use serde_json::{Map, Value};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard, mpsc};
use std::time::Duration;

/// CLIs refresh up to this long before a token expires.
const EARLY: Duration = Duration::from_secs(300);

const BETWEEN_LOOKS: Duration = Duration::from_millis(25);

/// Where a CLI keeps its login.
#[derive(Clone, Copy, Default)]
pub struct LoginFile {
    /// From the home folder.
    pub path: &'static str,
    /// The variable that moves it, and its path from there.
    pub moved_by: (&'static str, &'static str),
    /// The keys that hold the login; all of them if empty. The rest stays with the user.
    pub keys: &'static [&'static str],
}

impl LoginFile {
    /// Where the user's own file would be.
    pub fn place(&self) -> PathBuf {
        match std::env::var_os(self.moved_by.0) {
            Some(dir) => Path::new(&dir).join(self.moved_by.1),
            None => home().join(self.path),
        }
    }
}

pub struct Login {
    file: LoginFile,
    real: PathBuf,
    turns: RwLock<()>,
    writing: Mutex<()>,
}

pub struct Loan<'a> {
    copy: LentCopy<'a>,
    _hold: Hold<'a>,
}

/// A sample's copy of the login.
struct LentCopy<'a> {
    login: &'a Login,
    home: PathBuf,
    /// What the user's file and this copy last agreed on.
    agreed: Value,
}

/// A sample's right to use the login: shared with others, or near its expiry held alone.
enum Hold<'a> {
    Shared { _guard: RwLockReadGuard<'a, ()> },
    Alone { _guard: RwLockWriteGuard<'a, ()> },
}

fn read(file: &Path) -> Option<Map<String, Value>> {
    json5::from_str(&crate::support::text::read(file, "").ok()?).ok()
}

/// Replaces a file below `root` in one step, readable by its owner alone.
pub fn write_private(root: &Path, name: &str, text: &str) -> Result<()> {
    let file = root.join(name);
    let dir = file.parent().context("it has a folder")?;
    let existing = dir.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(dir);
    ensure!(existing.canonicalize()? == existing, "a link in the sample's home leads out of it");
    std::fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_data()?;
    Ok(draft.persist(&file).map(drop)?)
}

/// Every value that is no map or list, with its JSON pointer.
fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let map = match value {
        Value::Object(map) => map,
        Value::Array(_) => return Vec::new(),
        leaf => return vec![(String::new(), leaf)],
    };
    let mut found = Vec::new();
    for (key, inner) in map {
        let key = key.replace('~', "~0").replace('/', "~1");
        found.extend(leaves(inner).into_iter().map(|(rest, leaf)| (format!("/{key}{rest}"), leaf)));
    }
    found
}

/// Its tokens and keys, with their places.
fn secrets(login: &Value) -> impl Iterator<Item = (String, &str)> {
    leaves(login).into_iter().filter_map(|(pointer, leaf)| {
        let text = leaf.as_str().filter(|text| !text.is_empty() && holds_a_secret(&pointer))?;
        Some((pointer, text))
    })
}

fn holds_a_secret(pointer: &str) -> bool {
    let lower = pointer.to_lowercase();
    ["token", "key", "access", "refresh", "secret"].iter().any(|word| lower.contains(word))
        && !["type", "_id", "last_refresh"].iter().any(|label| pointer.ends_with(label))
}

/// When its access token expires, in milliseconds since 1970.
fn expiry(login: &Value) -> Option<i64> {
    let times: Vec<i64> =
        leaves(login).into_iter().filter_map(|(pointer, leaf)| expiry_in(&pointer, leaf)).collect();
    // Of several accounts, one that expired over a day ago is not in use.
    let in_use = times.iter().filter(|time| **time > super::decoded::now() - 86_400_000);
    in_use.min().or(times.first()).copied()
}

fn expiry_in(pointer: &str, leaf: &Value) -> Option<i64> {
    match crate::support::path::name(pointer) {
        "expiresAt" | "expiry_date" | "expires" => leaf.as_i64().filter(|time| *time > 0),
        "access_token" => {
            let encoded = leaf.as_str()?.split('.').nth(1)?;
            let claims = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(encoded).ok()?;
            serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?.checked_mul(1000)
        }
        _ => None,
    }
}

impl Login {
    pub fn find(file: LoginFile) -> Option<Self> {
        let real = file.place().canonicalize().ok()?;
        let login = Self { file, real, turns: RwLock::default(), writing: Mutex::default() };
        let holds_one = login.part(&login.real).is_some_and(|part| secrets(&part).next().is_some());
        holds_one.then_some(login)
    }

    /// Whether a file with one login for each vendor has this vendor's.
    pub fn covers(&self, vendor: &str) -> bool {
        read(&self.real).is_some_and(|logins| logins.contains_key(vendor))
    }

    pub fn shown(&self) -> String {
        self.real.strip_prefix(home()).map_or_else(
            |_| self.real.display().to_string(),
            |rest| format!("~/{}", rest.display()),
        )
    }

    fn part(&self, file: &Path) -> Option<Value> {
        let mut all = read(file)?;
        all.retain(|key, _| self.file.keys.is_empty() || self.file.keys.contains(&key.as_str()));
        Some(all.into())
    }

    fn current(&self) -> Result<Value> {
        self.part(&self.real)
            .with_context(|| format!("the login in {} is gone; log in again", self.shown()))
    }

    /// Puts a copy in the sample's home, for a turn that may take `time`.
    pub fn lend(&self, home: PathBuf, time: Duration) -> Result<Loan<'_>> {
        let horizon = super::decoded::now() + (time + EARLY).as_millis() as i64;
        let may_be_refreshed = expiry(&self.current()?).is_some_and(|expiry| expiry < horizon);
        let hold = if may_be_refreshed {
            Hold::Alone { _guard: self.turns.write().expect("no worker panics") }
        } else {
            Hold::Shared { _guard: self.turns.read().expect("no worker panics") }
        };
        // Another sample may have refreshed it while this one waited.
        let agreed = self.current()?;
        write_private(&home, self.file.path, &agreed.to_string())?;
        Ok(Loan { copy: LentCopy { login: self, home, agreed }, _hold: hold })
    }

    /// Replaces the login in the user's file, and keeps the rest of that file.
    fn save(&self, refreshed: &Value) -> Result<()> {
        let mut all = read(&self.real).unwrap_or_default();
        all.extend(refreshed.as_object().cloned().unwrap_or_default());
        let (dir, name) = self.real.parent().zip(self.real.file_name()).context("it is a file")?;
        write_private(dir, &name.to_string_lossy(), &serde_json::to_string_pretty(&all)?)
    }
}

impl Loan<'_> {
    /// Keeps the two copies in step while `work` runs, and notes every token that it sees.
    pub fn while_running<T>(
        mut self,
        seen: &mut Vec<String>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (working, has_ended) = mpsc::channel::<()>();
        let copy = &mut self.copy;
        std::thread::scope(|scope| {
            let keeper = scope.spawn(move || {
                while has_ended.recv_timeout(BETWEEN_LOOKS) == Err(mpsc::RecvTimeoutError::Timeout)
                {
                    // A failure here is met again, and reported, by the last look.
                    let _ = copy.reconcile(seen);
                }
                copy.reconcile(seen)
            });
            let result = work();
            drop(working);
            keeper
                .join()
                .expect("the keeper does not panic")
                .context("cannot save the refreshed login")?;
            result
        })
    }
}

impl LentCopy<'_> {
    /// Passes on whichever of the two has changed.
    fn reconcile(&mut self, seen: &mut Vec<String>) -> Result<()> {
        let login = self.login;
        let _writing = login.writing.lock();
        let file = self.home.join(login.file.path);
        let is_here = crate::support::path::is_real(&file) && file.is_file();
        let in_sample = if is_here { login.part(&file) } else { None };
        let users = login.part(&login.real);
        for (_, secret) in in_sample.iter().chain(&users).chain([&self.agreed]).flat_map(secrets) {
            if !seen.iter().any(|known| known == secret) {
                seen.push(secret.to_owned());
            }
        }
        let Some(users) = users else { return Ok(()) };
        match in_sample.filter(|copy| self.is_refreshed(copy)) {
            Some(refreshed) if users == self.agreed || expiry(&refreshed) > expiry(&users) => {
                login.save(&refreshed)?;
                self.agreed = refreshed;
            }
            _ if users != self.agreed && is_here => {
                write_private(&self.home, login.file.path, &users.to_string())?;
                self.agreed = users;
            }
            _ => {}
        }
        Ok(())
    }

    /// A copy that has lost a token is a failed refresh or a logout, and must not replace the login.
    fn is_refreshed(&self, copy: &Value) -> bool {
        let is_whole = secrets(&self.agreed).all(|(pointer, _)| {
            copy.pointer(&pointer).and_then(Value::as_str).is_some_and(|token| !token.is_empty())
        });
        is_whole && secrets(copy).ne(secrets(&self.agreed))
    }
}
