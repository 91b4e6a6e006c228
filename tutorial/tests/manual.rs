//! The tutorial shows this crate's own code.

const SOURCES: [&str; 5] = [
    include_str!("../kernels/src/lib.rs"),
    include_str!("../build.rs"),
    include_str!("../src/lib.rs"),
    include_str!("../src/main.rs"),
    include_str!("launches.rs"),
];

#[test]
fn every_listing_is_in_the_source() {
    let listings: Vec<_> = include_str!("../../docs/tutorial.md").split("```rust\n").skip(1).collect();
    assert!(listings.len() >= 8);
    for listing in listings.iter().map(|rest| rest.split_once("```").unwrap().0) {
        assert!(SOURCES.iter().any(|source| source.contains(listing)), "{listing}");
    }
}
