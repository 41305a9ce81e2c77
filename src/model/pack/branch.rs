//! A glob on branches' names, in which `*` crosses `/`.

use globset::{Glob, GlobMatcher};

#[derive(Debug, Clone)]
pub struct BranchGlob(GlobMatcher);

impl BranchGlob {
    pub fn new(written: &str) -> Result<Self, String> {
        let name = written.trim().trim_start_matches("refs/heads/");
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(
                "give a branch's name, or a glob such as \"fix/*\"; for several, write a list"
                    .into(),
            );
        }
        Glob::new(name).map(|glob| Self(glob.compile_matcher())).map_err(|error| error.to_string())
    }

    pub fn matches(&self, branch: &str) -> bool {
        self.0.is_match(branch)
    }

    pub fn matches_all(&self) -> bool {
        self.0.glob().glob().bytes().all(|byte| byte == b'*')
    }
}

impl PartialEq for BranchGlob {
    fn eq(&self, other: &Self) -> bool {
        self.0.glob() == other.0.glob()
    }
}

impl std::fmt::Display for BranchGlob {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.glob().fmt(f)
    }
}
