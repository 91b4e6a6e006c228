//! Cuts a crate's PTX into one module for each kernel, and gives each its launch bounds.

use crate::{Error, Result};

const ENTRY: &str = ".visible .entry ";
const LABEL: &str = "$L__BB";
const BOUNDS: &str = "// launch bounds ";

pub struct Module {
    pub name: String,
    pub ptx: String,
}

/// Every module keeps all that lies outside the entries: directives, constants and functions.
pub fn split(ptx: &str) -> Result<Vec<Module>> {
    let (mut shared, mut entries) = (String::new(), Vec::new());
    let mut rest = ptx;
    while let Some((before, from_entry)) = rest.split_once(ENTRY) {
        let (entry, after) =
            from_entry.split_once("\n}\n").ok_or(Error("a kernel's PTX has no end".into()))?;
        shared += before;
        entries.push(entry);
        rest = after;
    }
    shared += rest;
    let lines = shared.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with("//"));
    let shared: String = lines.flat_map(|line| [line, "\n"]).collect();
    entries.into_iter().map(|entry| module(&shared, entry)).collect()
}

fn module(shared: &str, entry: &str) -> Result<Module> {
    let name = entry.split('(').next().unwrap_or_default().to_owned();
    let bounds = entry.lines().find_map(|line| line.trim().strip_prefix(BOUNDS)?.split_once(' '));
    let directives = match bounds {
        Some((threads, "0")) => format!(".maxntid {threads}"),
        Some((threads, blocks)) => format!(".maxntid {threads}\n.minnctapersm {blocks}"),
        None => {
            return Err(Error(format!(
                "kernel {name} has no launch bounds: declare it with `simt::kernel!`"
            )));
        }
    };
    let entry = entry.replacen("\n{", &format!("\n{directives}\n{{"), 1);
    Ok(Module { name, ptx: format!("{shared}{ENTRY}{}\n}}\n", without_function_number(&entry)) })
}

/// LLVM puts a function's number in its labels, so a new kernel would change the text of all later ones.
fn without_function_number(entry: &str) -> String {
    match entry.split_once(LABEL).and_then(|(_, rest)| rest.split_once('_')) {
        Some((number, _)) => entry.replace(&format!("{LABEL}{number}_"), &format!("{LABEL}_")),
        None => entry.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn each_kernel_gets_the_header_and_its_own_bounds() {
        let ptx = ".version 8.0\n.visible .entry A(\n)\n{\n\t// launch bounds 64 0\n}\n// end\n\
                   .visible .entry B(\n)\n{\n\t// launch bounds 128 3\n}\n";
        let modules = split(ptx).unwrap();
        assert_eq!(modules.iter().map(|module| &module.name).collect::<Vec<_>>(), ["A", "B"]);
        assert_eq!(
            modules[0].ptx,
            ".version 8.0\n.visible .entry A(\n)\n.maxntid 64\n{\n\t// launch bounds 64 0\n}\n"
        );
        assert!(
            modules[1]
                .ptx
                .starts_with(".version 8.0\n.visible .entry B(\n)\n.maxntid 128\n.minnctapersm 3\n{")
        );
    }

    #[test]
    fn a_kernels_text_does_not_depend_on_its_place_in_the_crate() {
        let [first, later] = [0, 17].map(|number| {
            let body = format!("\t// launch bounds 32 0\n$L__BB{number}_1:\n\tbra $L__BB{number}_1;");
            split(&format!(".visible .entry A(\n)\n{{\n{body}\n}}\n")).unwrap().remove(0).ptx
        });
        assert_eq!(first, later);
    }

    #[test]
    fn an_undeclared_kernel_is_refused() {
        let error = split(".visible .entry A(\n)\n{\n}\n").err().unwrap();
        assert_eq!(error.to_string(), "kernel A has no launch bounds: declare it with `simt::kernel!`");
    }
}
