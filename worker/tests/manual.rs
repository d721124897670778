//! The manual's links, and the functions, files and settings that it names, must exist.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use reax_common::text::error_chain;
use reax_rules::Rules;
use reax_worker::config::Config;

use serde::de::DeserializeOwned;
use walkdir::WalkDir;

/// The top-level folders that hold the project's own files.
const FOLDERS: [&str; 10] = [
    ".ci",
    "docs",
    "examples",
    "fuzz",
    "images",
    "runner",
    "scripts",
    "sealed-pools",
    "tests",
    "worker",
];
/// A dotted name that ends in one of these is a file or a host, not a setting.
const FILE_ENDINGS: [&str; 16] = [
    "bin",
    "conf",
    "cu",
    "io",
    "jinja",
    "json",
    "jsonl",
    "md",
    "py",
    "rs",
    "safetensors",
    "so",
    "sock",
    "sqlite",
    "toml",
    "txt",
];
/// The other files, and the fields of JSON messages, that look like settings.
const NOT_SETTINGS: [&str; 7] = [
    "answers.q",
    "answers.q.noul",
    "criteria.false",
    "criteria.true",
    "detail.params",
    "signing.key",
    "tokenizer.model",
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .into()
}

fn files_under(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(root().join(folder)).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension() == Some(extension.as_ref()))
        .collect()
}

fn pages() -> Vec<PathBuf> {
    let top = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| root().join(name));
    [files_under("docs", "md"), top.into()].concat()
}

/// A page's text, less its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// Fails unless `find` gives many things on the pages, and each exists.
fn assert_all_exist(find: impl Fn(&str) -> Vec<String>, exists: impl Fn(&Path, &str) -> bool) {
    let mut found = 0;
    let mut missing = Vec::new();
    for page in pages() {
        for name in find(&prose(&page)) {
            found += 1;
            if !exists(&page, &name) {
                missing.push(format!("{}: {name}", page.display()));
            }
        }
    }
    assert!(found > 30, "only {found} were found");
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}

/// The texts between backticks that are `wanted`.
fn quoted(text: &str, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let quotes = text.split('`').skip(1).step_by(2);
    quotes
        .filter(|quote| wanted(quote))
        .map(Into::into)
        .collect()
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |letter: &char| letter.is_alphanumeric() || "-_ ".contains(*letter);
        title
            .chars()
            .filter(is_kept)
            .collect::<String>()
            .replace(' ', "-")
    };
    prose(page)
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(anchor)
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let links = |text: &str| {
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        targets
            .filter(|target| !target.starts_with("https://"))
            .map(Into::into)
            .collect()
    };
    let exists = |page: &Path, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() {
            page.into()
        } else {
            page.parent().unwrap().join(file)
        };
        target.exists() && (anchor.is_empty() || anchors(&target).contains(anchor))
    };
    assert!(!exists(&root().join("README.md"), "#no-such-heading"));
    assert_all_exist(links, exists);
}

#[test]
fn every_file_that_the_manual_names_exists() {
    let is_path = |quote: &str| {
        let folder = quote.split_once('/').map(|(folder, _)| folder);
        folder.is_some_and(|folder| FOLDERS.contains(&folder))
    };
    let exists = |_: &Path, command: &str| root().join(command.split(' ').next().unwrap()).exists();
    assert_all_exist(|text| quoted(text, is_path), exists);
}

#[test]
fn every_page_that_a_message_names_exists() {
    let mut named = BTreeSet::new();
    for file in ["runner/src", "worker"]
        .into_iter()
        .flat_map(|folder| files_under(folder, "rs"))
    {
        let code = fs::read_to_string(file).unwrap();
        let words = code
            .split([' ', '"', '(', ')', '\n'])
            .map(|word| word.trim_end_matches([',', '.', ';']));
        named.extend(
            words
                .filter(|word| word.starts_with("docs/") && word.ends_with(".md"))
                .map(String::from),
        );
    }
    assert!(named.len() > 3);
    named.retain(|page| !root().join(page).exists());
    assert_eq!(named, BTreeSet::new());
}

#[test]
fn every_function_that_the_manual_names_exists() {
    let files = [
        "runner/src",
        "runner/protocol",
        "sealed-pools/src",
        "worker",
    ]
    .map(|folder| files_under(folder, "rs"));
    let sources: Vec<_> = files
        .concat()
        .into_iter()
        .map(|file| (fs::read_to_string(&file).unwrap(), file))
        .collect();
    // In `module::function` the modules end the file's path. In `Type::method` the file names the type.
    let exists = |_: &Path, path: &str| {
        let (owner, name) = path.rsplit_once("::").unwrap();
        let last_owner = owner.rsplit("::").next().unwrap();
        sources.iter().any(|(code, file)| {
            let is_in_owner = match last_owner.starts_with(char::is_uppercase) {
                true => code
                    .lines()
                    .any(|line| line.starts_with("impl") && line.contains(last_owner)),
                false => file.with_extension("").ends_with(owner.replace("::", "/")),
            };
            is_in_owner
                && ["(", "<"]
                    .iter()
                    .any(|next| code.contains(&format!("fn {name}{next}")))
        })
    };
    assert!(!exists(&root(), "Journal::settle") && !exists(&root(), "queue::commit"));
    let is_function = |quote: &str| quote.contains("::") && quote.split("::").all(is_word);
    assert_all_exist(|text| quoted(text, is_function), exists);
}

/// Whether the parser of these settings knows the key. It is given a value that no setting takes.
fn is_key_of<Settings: DeserializeOwned>(key: &str) -> bool {
    let parsed = toml::from_str::<Settings>(&format!("{key} = [[]]"));
    parsed
        .err()
        .is_none_or(|refusal| !refusal.message().starts_with("unknown field"))
}

fn is_setting(key: &str) -> bool {
    is_key_of::<Config>(key) || is_key_of::<Rules>(key)
}

#[test]
fn every_setting_that_the_manual_names_exists() {
    let is_name = |part: &str| is_word(part) && part.starts_with(char::is_lowercase);
    let looks_like_setting = |quote: &str| {
        let Some((_, ending)) = quote.rsplit_once('.') else {
            return false;
        };
        quote.split('.').all(is_name)
            && !FILE_ENDINGS.contains(&ending)
            && !NOT_SETTINGS.contains(&quote)
    };
    assert!(looks_like_setting("sandbx.kind") && !is_setting("sandbx.kind"));
    assert!(!is_setting("sandbox.colour") && !is_setting("stage.z"));
    assert_all_exist(
        |text| quoted(text, looks_like_setting),
        |_, key| is_setting(key),
    );
}

#[test]
fn every_block_of_toml_is_a_valid_config() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load = |block: &str| {
        fs::write(&file, block).unwrap();
        Config::load(file.path())
    };
    assert!(load("[sandbx]\nkind = 'docker'").is_err());
    assert!(load("[[rulebook]]\nstage = { z = 1 }").is_err());

    let mut found = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```").skip(1).step_by(2);
        for block in blocks.filter_map(|block| block.strip_prefix("toml\n")) {
            found += 1;
            if let Err(error) = load(block) {
                panic!("{}: {}", page.display(), error_chain(&error));
            }
        }
    }
    assert!(found >= 3, "only {found} were found");
}
