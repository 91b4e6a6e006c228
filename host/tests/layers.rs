//! Imports point one way, from `measure` down to `runtime`.

use std::fs;
use std::path::Path;

const LAYERS: [&str; 5] = ["runtime", "plan", "ops", "dynamic", "measure"];

/// The lines of code under a folder that name a part of the crate other than the `allowed` layers.
fn strays(path: &Path, allowed: &[&str]) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| strays(&entry.unwrap().path(), allowed))
            .collect();
    }
    let is_stray = |line: &&str| {
        let code = line.split("//").next().unwrap();
        code.split("crate::").skip(1).any(|rest| !allowed.iter().any(|layer| rest.starts_with(layer)))
    };
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(is_stray).map(|line| format!("{}: {line}", path.display())).collect()
}

#[test]
fn no_layer_imports_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (index, layer) in LAYERS.iter().enumerate() {
        assert_eq!(strays(&source.join(layer), &LAYERS[..=index]), [""; 0]);
    }
    assert!(!strays(&source.join("ops"), &LAYERS[..1]).is_empty(), "the check must notice a stray import");
}
