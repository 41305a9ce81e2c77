//! Programs whose job is to start another: no shell parser looks inside these.

use super::{Call, UNKNOWN, has_short_option, is_one_of};

pub enum Inner {
    /// Shell text, with the shell's own options and its `$0`, `$1` and so on.
    Line {
        text: String,
        options: Vec<String>,
        arguments: Vec<String>,
    },
    Words {
        commands: Vec<Vec<String>>,
        cwd: Option<String>,
        passes_status: bool,
    },
    /// Commands that come from a pipe.
    Unknown,
}

/// A wrapper's leading words, its options that take a value, and its operands before the command.
const PREFIXES: &[(&str, &str, usize)] = &[
    ("env", "-u -C --unset --chdir", 0),
    ("sudo", "-u -g -h -p -C -D -R -T -U --user --group", 0),
    ("doas", "-u -C", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("gtimeout", "-s -k --signal --kill-after", 1),
    ("nice", "-n --adjustment", 0),
    ("ionice", "-c -n", 0),
    ("stdbuf", "-i -o -e", 0),
    ("flock", "-w -E --timeout", 1),
    ("time", "-f -o", 0),
    ("exec", "-a", 0),
    ("watch", "-n --interval", 0),
    ("xargs", "-a -d -E -I -L -n -P -s", 0),
    ("xvfb-run", "-n -s -f -e", 0),
    ("command", "", 0),
    ("builtin", "", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("busybox", "", 0),
    ("corepack", "", 0),
    ("cross-env", "", 0),
    ("npx", "-p --package", 0),
    ("bunx", "-p --package", 0),
    ("uvx", "--from --with --python", 0),
    ("npm exec", "-w --package --workspace", 0),
    ("pnpm exec", "", 0),
    ("pnpm dlx", "", 0),
    ("yarn exec", "", 0),
    ("yarn dlx", "", 0),
    ("bundle exec", "", 0),
    ("poetry run", "", 0),
    ("pipenv run", "", 0),
    ("uv run", "-p --with --python --project --group --extra --package --directory --env-file", 0),
    ("git submodule", "", 1),
    ("direnv exec", "", 1),
    ("asdf exec", "", 0),
    ("rbenv exec", "", 0),
    ("pyenv exec", "", 0),
    ("volta run", "--node --npm --yarn", 0),
    ("rustup run", "", 1),
    ("pdm run", "", 0),
    ("pixi run", "-e --environment", 0),
    ("conda run", "-n -p --name --prefix", 0),
    ("micromamba run", "-n -p --name --prefix", 0),
    ("strace", "-e -o -s -p", 0),
    ("unbuffer", "", 0),
    ("caffeinate", "", 0),
];

/// A wrapper's leading words, and the words after which its command stands.
const SEPARATED: &[(&str, &str)] = &[
    ("mise exec", "--"),
    ("mise x", "--"),
    ("fnm exec", "--"),
    ("nix develop", "-c --command"),
    ("nix shell", "-c --command"),
    ("devbox run", "--"),
    ("dotenv", "--"),
    ("dotenvx run", "--"),
    ("doppler run", "--"),
    ("op run", "--"),
];

pub fn unwrap(call: &Call, here: Option<&str>) -> Option<Inner> {
    let (program, arguments) = (call.program(), call.arguments());
    let line = |text: &str| Inner::Line { text: text.into(), options: vec![], arguments: vec![] };
    match program {
        _ if call.is_shell() => shell(arguments, here),
        "eval" => Some(line(&arguments.join(" "))),
        "source" | "." => script(arguments),
        "command" if has_short_option(arguments.get(..1)?, "vV") => None,
        "find" => find(arguments),
        "trap" => Some(line(arguments.first().filter(|text| !text.starts_with('-'))?)),
        "git" if !arguments.iter().any(|word| word == "foreach") => None,
        "su" | "flock" | "script" | "env" | "npx" if arguments.len() > 1 => {
            let flag = if program == "env" { "-S" } else { "-c" };
            let own = match program {
                "npx" => &arguments[..2],
                "flock" => &arguments[..arguments.len().min(3)],
                _ => arguments,
            };
            let text = own.windows(2).take(3).find(|pair| pair[0] == flag).map(|pair| &pair[1]);
            let wraps_shell = arguments.iter().take(3).any(|word| is_one_of(word, "sh bash zsh"));
            text.filter(|_| !wraps_shell).map(|text| line(text)).or_else(|| prefixed(call))
        }
        _ if call.is_interpreter() => match code_of(call) {
            Code::File(words) => script(words),
            Code::Inline | Code::OfTheProject => None,
        },
        "nix-shell" => arguments
            .windows(2)
            .find(|pair| is_one_of(&pair[0], "--run --command"))
            .map(|pair| line(&pair[1])),
        _ => prefixed(call).or_else(|| separated(call)),
    }
}

/// Where an interpreter finds the code that it runs.
pub enum Code<'a> {
    /// In the script or module that leads these words.
    File(&'a [String]),
    /// In an argument, or on its input.
    Inline,
    /// In files that it finds by itself, as `node --test` does, or nowhere.
    OfTheProject,
}

pub fn code_of(interpreter: &Call) -> Code<'_> {
    let (inline, valued) = match interpreter.program() {
        "perl" | "ruby" => ("eE", "-I -r"),
        "node" | "tsx" => ("ep", "-r --require --import --loader --env-file"),
        _ => ("c", "-W -X"),
    };
    let mut rest = interpreter.arguments();
    while let Some((word, after)) = rest.split_first() {
        let has_an_attached_value =
            word.starts_with(['-']) && word[1..].starts_with(['W', 'X', 'M', 'I']);
        rest = match word.as_str() {
            "-m" => return Code::File(after),
            "--test" | "--run" | "--check" | "--version" | "-V" => return Code::OfTheProject,
            "-" | "--eval" | "--print" => return Code::Inline,
            _ if !word.starts_with('-') => return Code::File(rest),
            _ if is_one_of(word, valued) => after.get(1..).unwrap_or_default(),
            _ if has_an_attached_value => after,
            _ if has_short_option(std::slice::from_ref(word), inline) => return Code::Inline,
            _ => after,
        };
    }
    Code::Inline
}

fn separated(call: &Call) -> Option<Inner> {
    let arguments = call.arguments();
    let title = format!("{} {}", call.program(), arguments.first()?);
    let (_, separators) =
        SEPARATED.iter().find(|(name, _)| *name == title || *name == call.program())?;
    script(&arguments[arguments.iter().position(|word| is_one_of(word, separators))? + 1..])
}

fn script(words: &[String]) -> Option<Inner> {
    let commands = vec![words.first().map(|_| words.to_vec())?];
    Some(Inner::Words { commands, cwd: None, passes_status: true })
}

fn shell(arguments: &[String], here: Option<&str>) -> Option<Inner> {
    let mut end = 0;
    while let Some(option) = arguments.get(end).filter(|word| word.starts_with(['-', '+'])) {
        end += if option.ends_with(['o', 'O']) && !option.starts_with("--") { 2 } else { 1 };
    }
    let (options, rest) = arguments.split_at(end.min(arguments.len()));
    let line = |text: &str, arguments: &[String]| Inner::Line {
        text: text.to_owned(),
        options: options.to_vec(),
        arguments: arguments.to_vec(),
    };
    match (rest.split_first(), here) {
        _ if has_short_option(options, "n") || options.iter().any(|o| o == "--version") => None,
        (Some((text, rest)), _) if has_short_option(options, "c") => Some(line(text, rest)),
        (Some(_), _) if !has_short_option(options, "s") => script(rest),
        (_, Some(text)) => Some(line(text, &[])),
        (_, None) => Some(Inner::Unknown),
    }
}

fn find(arguments: &[String]) -> Option<Inner> {
    let commands: Vec<Vec<String>> = arguments
        .split(|word| is_one_of(word, "-exec -execdir -ok"))
        .skip(1)
        .map(|words| words.iter().take_while(|word| !is_one_of(word, "; +")))
        .map(|words| words.map(|word| word.replace("{}", &UNKNOWN.to_string())).collect())
        .collect();
    (!commands.is_empty()).then_some(Inner::Words { commands, cwd: None, passes_status: false })
}

fn prefixed(call: &Call) -> Option<Inner> {
    let (program, arguments) = (call.program(), call.arguments());
    let (mut rest, valued, mut operands) =
        PREFIXES.iter().find_map(|(name, valued, operands)| {
            let rest = match name.strip_prefix(program)? {
                "" => arguments,
                sub => arguments.split_first().filter(|(w, _)| sub.strip_prefix(' ') == Some(w))?.1,
            };
            Some((rest, *valued, *operands))
        })?;
    let (mut cwd, mut placeholder) = (None, None);
    while let Some((word, after)) = rest.split_first() {
        rest = if is_one_of(word, valued) {
            let (value, after) = after.split_first()?;
            match (program, word.as_str()) {
                ("env", "-C" | "--chdir") | ("uv", "--directory") => cwd = Some(value.clone()),
                ("xargs", "-I") => placeholder = Some(value.as_str()),
                _ => {}
            }
            after
        } else if word.starts_with('-') || word.contains('=') {
            after
        } else if operands > 0 {
            operands -= 1;
            after
        } else {
            break;
        };
    }
    let mut words = rest.first().map(|_| rest.to_vec())?;
    if is_one_of(program, "npx bunx uvx pnpm") {
        // `tsc@5` starts `tsc`.
        let version = words[0].rfind('@').filter(|at| *at > 0);
        let end = version.unwrap_or(words[0].len());
        words[0].truncate(end);
    }
    if program == "xargs" {
        let unknown = UNKNOWN.to_string();
        words
            .iter_mut()
            .for_each(|word| *word = word.replace(placeholder.unwrap_or("{}"), &unknown));
        words.push(unknown);
    }
    let passes_status = !is_one_of(program, "xargs watch setsid");
    Some(Inner::Words { commands: vec![words], cwd, passes_status })
}
