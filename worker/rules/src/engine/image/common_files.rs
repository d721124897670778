//! Files that many images hold although nobody copied them.

/// What package managers and the base system write as they go, and no record lists.
const SYSTEM_FOLDERS: [&str; 10] = [
    "/etc/",
    "/var/lib/",
    "/var/cache/",
    "/var/log/",
    "/usr/share/",
    "/usr/lib/locale/",
    "/lib/apk/",
    "/root/.cache/pip/",
    "/root/.cache/uv/",
    "/opt/conda/pkgs/",
];

/// Also Python itself, which the stock images compile, and what it compiles of installed packages.
pub fn is_system_file(path: &str) -> bool {
    let mut parts = path.split('/');
    let is_python = |part: &str| part.starts_with("python3") || part.starts_with("libpython3");
    let is_of_python = parts.clone().any(is_python);
    let is_of_package = parts.any(|part| ["site-packages", "dist-packages"].contains(&part));
    let is_metadata = [".dist-info/", "/conda-meta/"]
        .iter()
        .any(|folder| path.contains(folder));
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || is_metadata
        || if is_of_package {
            path.contains("/__pycache__/")
        } else {
            is_of_python
        }
}
