//! Lends the user's login to a sample, and brings a refreshed one back.
//!
//! A refresh token may work only once. So a copy that the CLI has refreshed is written back within
//! moments, a newer login is passed on to running samples, and near its expiry samples run one at
//! a time.

use crate::sandbox::home;
use anyhow::{Context, Result, ensure};
use base64::Engine;
use serde_json::{Map, Value};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard, mpsc};
use std::time::Duration;

/// CLIs refresh up to this long before a token expires.
const EARLY: Duration = Duration::from_secs(300);

/// Where a CLI keeps its login.
pub struct LoginFile {
    /// From the home folder.
    pub path: &'static str,
    /// The variable that moves it, and its path from there.
    pub moved_by: (&'static str, &'static str),
    /// The keys that hold the login; all of them if empty. The rest stays with the user.
    pub keys: &'static [&'static str],
}

pub struct Login {
    file: LoginFile,
    real: PathBuf,
    turns: RwLock<()>,
    writing: Mutex<()>,
}

pub struct Loan<'a> {
    login: &'a Login,
    home: &'a Path,
    /// What the user's file and the sample's copy last agreed on.
    agreed: Value,
}

/// A sample's right to use the login: shared with others, or near its expiry held alone.
pub type Hold<'a> = (Option<RwLockReadGuard<'a, ()>>, Option<RwLockWriteGuard<'a, ()>>);

fn read(file: &Path) -> Option<Map<String, Value>> {
    json5::from_str(&crate::text::read(file, "").ok()?).ok()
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
    let below = |key: String, value| {
        leaves(value).into_iter().map(move |(rest, leaf)| {
            (format!("/{}{rest}", key.replace('~', "~0").replace('/', "~1")), leaf)
        })
    };
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| below(key.clone(), value)).collect()
        }
        Value::Array(_) => Vec::new(),
        leaf => vec![(String::new(), leaf)],
    }
}

/// Its tokens and keys, with their places.
fn secrets(login: &Value) -> impl Iterator<Item = (String, &str)> {
    let is_secret = |pointer: &str| {
        ["token", "key", "access", "refresh", "secret"]
            .iter()
            .any(|word| pointer.to_lowercase().contains(word))
    };
    let is_label =
        |pointer: &str| ["type", "_id", "last_refresh"].iter().any(|word| pointer.ends_with(word));
    let texts = leaves(login).into_iter().filter_map(|(pointer, leaf)| {
        Some((pointer, leaf.as_str().filter(|text| !text.is_empty())?))
    });
    texts.filter(move |(pointer, _)| is_secret(pointer) && !is_label(pointer))
}

/// When its access token expires, in milliseconds since 1970.
fn expiry(login: &Value) -> Option<i64> {
    let of = |(pointer, leaf): (String, &Value)| match crate::path::name(&pointer) {
        "expiresAt" | "expiry_date" | "expires" => leaf.as_i64().filter(|time| *time > 0),
        "access_token" => {
            let claims = base64::engine::general_purpose::URL_SAFE_NO_PAD
                .decode(leaf.as_str()?.split('.').nth(1)?)
                .ok()?;
            serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?.checked_mul(1000)
        }
        _ => None,
    };
    // Of several accounts, one that has long expired is not in use.
    let times: Vec<i64> = leaves(login).into_iter().filter_map(of).collect();
    times
        .iter()
        .copied()
        .filter(|time| *time > super::decoded::now() - 86_400_000)
        .min()
        .or(times.first().copied())
}

impl Login {
    pub fn find(file: LoginFile) -> Option<Self> {
        let moved =
            std::env::var_os(file.moved_by.0).map(|dir| Path::new(&dir).join(file.moved_by.1));
        let real = moved.unwrap_or_else(|| home().join(file.path)).canonicalize().ok()?;
        let login = Self { file, real, turns: RwLock::default(), writing: Mutex::default() };
        let holds_one = login.part(&login.real).is_some_and(|part| secrets(&part).next().is_some());
        holds_one.then_some(login)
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

    /// Puts a copy in the sample's home, for a turn that may take `time`.
    pub fn lend<'a>(&'a self, home: &'a Path, time: Duration) -> Result<(Loan<'a>, Hold<'a>)> {
        let current = || {
            self.part(&self.real)
                .with_context(|| format!("the login in {} is gone; log in again", self.shown()))
        };
        let is_due = |login: &Value| {
            expiry(login)
                .is_some_and(|at| at < super::decoded::now() + (time + EARLY).as_millis() as i64)
        };
        let turn = match is_due(&current()?) {
            true => (None, self.turns.write().ok()),
            false => (self.turns.read().ok(), None),
        };
        let agreed = current()?;
        write_private(home, self.file.path, &agreed.to_string())?;
        Ok((Loan { login: self, home, agreed }, turn))
    }
}

impl Loan<'_> {
    /// Keeps the two copies in step while `work` runs, and notes every token that it sees.
    pub fn while_running<T>(
        mut self,
        seen: &mut Vec<String>,
        work: impl FnOnce() -> std::io::Result<T>,
    ) -> Result<T> {
        let (done, ended) = mpsc::channel::<()>();
        let keep_in_step = move || loop {
            let is_last = ended.recv_timeout(Duration::from_millis(25))
                != Err(mpsc::RecvTimeoutError::Timeout);
            let result = self.reconcile(seen);
            if is_last {
                return result;
            }
        };
        std::thread::scope(|scope| {
            let keeper = scope.spawn(keep_in_step);
            let result = work();
            drop(done);
            keeper
                .join()
                .expect("the keeper does not panic")
                .context("cannot save the refreshed login")?;
            Ok(result?)
        })
    }

    fn reconcile(&mut self, seen: &mut Vec<String>) -> Result<()> {
        let Self { login, home, .. } = *self;
        let _writing = login.writing.lock();
        let copy_path = home.join(login.file.path);
        let is_here = crate::path::is_real(&copy_path) && copy_path.is_file();
        let (copy, real) =
            (is_here.then(|| login.part(&copy_path)).flatten(), login.part(&login.real));
        for (_, secret) in copy.iter().chain(&real).chain([&self.agreed]).flat_map(secrets) {
            seen.extend((!seen.iter().any(|known| known == secret)).then(|| secret.to_owned()));
        }
        // A copy that has lost a token is a failed refresh or a logout, and must not replace the login.
        let is_whole = |copy: &Value| {
            secrets(&self.agreed)
                .all(|(pointer, _)| copy.pointer(&pointer).and_then(Value::as_str) > Some(""))
        };
        let refreshed =
            copy.filter(|copy| secrets(copy).ne(secrets(&self.agreed)) && is_whole(copy));
        match (refreshed, real) {
            (Some(copy), Some(real)) if real == self.agreed || expiry(&copy) > expiry(&real) => {
                let mut all = read(&login.real).unwrap_or_default();
                all.extend(copy.as_object().cloned().unwrap_or_default());
                let (dir, name) =
                    login.real.parent().zip(login.real.file_name()).context("it is a file")?;
                write_private(dir, &name.to_string_lossy(), &serde_json::to_string_pretty(&all)?)?;
                self.agreed = copy;
            }
            (_, Some(real)) if real != self.agreed && is_here => {
                write_private(home, login.file.path, &real.to_string())?;
                self.agreed = real;
            }
            _ => {}
        }
        Ok(())
    }
}
