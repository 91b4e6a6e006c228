//! Seeded properties of the readers. `WARPFACTOR_FUZZ_ROUNDS` sets how long they run.

use super::{Input, Labels, Wanted, matrix_market, npy, table};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use std::io::Cursor;
use std::path::Path;

type Matrix = (Vec<usize>, Vec<f64>);

fn seeds() -> impl Iterator<Item = SmallRng> {
    let rounds = std::env::var("WARPFACTOR_FUZZ_ROUNDS").map_or(5000, |rounds| rounds.parse().unwrap());
    (0..rounds).map(SmallRng::seed_from_u64)
}

fn read(bytes: &[u8], wanted: Wanted) -> Result<Matrix, String> {
    let (file, size) = (Cursor::new(bytes.to_vec()), Some(bytes.len() as u64));
    let input = Input::from_reader(Path::new("a"), file, size, Labels::default(), wanted);
    let input = input.map_err(|error| error.to_string())?;
    Ok((input.shape().to_vec(), input.read().map_err(|failure| format!("{failure:?}"))?))
}

fn random_matrix(rng: &mut SmallRng) -> Matrix {
    let (shape, kind) = (vec![rng.random_range(1..6), rng.random_range(1..6)], rng.random_range(0..3));
    let mut value = || match kind {
        0 => f64::from(rng.random_range(-3..4)),
        1 => f64::from(rng.random_range(-99_999..99_999)) / 100.0,
        _ => Some(f64::from_bits(rng.random())).filter(|x| x.is_finite()).unwrap_or(0.0),
    };
    let values = (0..shape[0] * shape[1]).map(|_| value()).collect();
    (shape, values)
}

fn in_every_format((shape, values): &Matrix) -> [Vec<u8>; 4] {
    let mut files = [const { Vec::new() }; 4];
    npy::write(&mut files[0], shape, values).unwrap();
    matrix_market::write(&mut files[1], shape[0], shape[1], values).unwrap();
    table::write(&mut files[2], ',', shape[1], values).unwrap();
    table::write(&mut files[3], '\t', shape[1], values).unwrap();
    files
}

/// A table in a random dialect, with random labels.
fn as_people_save(rng: &mut SmallRng, (shape, values): &Matrix) -> String {
    let separator = *[",", ", ", ";", "\t", " ", "   "].choose(rng).unwrap();
    let is_spaces = separator.starts_with(' ');
    let decimal = if separator == ";" && shape[1] > 1 && rng.random() { "," } else { "." };
    let bare_integers = rng.random();
    let number = |x: &f64| {
        if bare_integers && x.abs() < 1e9 && x.fract() == 0.0 { format!("{x}") } else { format!("{x:?}") }
    };
    let mut rows: Vec<Vec<String>> = values
        .chunks(shape[1])
        .map(|row| row.iter().map(|x| number(x).replace('.', decimal)).collect())
        .collect();

    let (has_header, numbered) = (rng.random(), !is_spaces && rng.random());
    let has_index: bool = rng.random();
    let label = |name: &str, at: usize| {
        if numbered && has_header && has_index { at.to_string() } else { format!("{name}{at}") }
    };
    if has_index {
        rows.iter_mut().enumerate().for_each(|(i, row)| row.insert(0, label("r", i)));
    }
    if has_header {
        let corner = (has_index && !is_spaces).then(String::new);
        rows.insert(0, corner.into_iter().chain((0..shape[1]).map(|j| label("c", j))).collect());
    }
    let quote = if rng.random_ratio(1, 4) { "\"" } else { "" };
    let trailer = if rng.random_ratio(1, 4) { separator } else { "" };
    let line = |row: &Vec<String>| {
        row.iter().map(|cell| format!("{quote}{cell}{quote}")).collect::<Vec<_>>().join(separator) + trailer
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    for extra in ["", trailer, "# a note, 1, 2"] {
        lines.insert(rng.random_range(0..=lines.len()), extra.into());
    }
    let end = *["\n", "\r\n", "\r"].choose(rng).unwrap();
    let start = ["", "\u{feff}", "Results of run 7\n", "\u{feff}Covariance\n\n"].choose(rng).unwrap();
    format!("{start}{}", lines.join(end))
}

#[test]
fn what_is_written_reads_back_exactly() {
    for matrix in seeds().map(|mut rng| random_matrix(&mut rng)) {
        for file in in_every_format(&matrix) {
            assert_eq!(
                read(&file, Wanted::Matrices).as_ref(),
                Ok(&matrix),
                "{}",
                String::from_utf8_lossy(&file)
            );
        }
    }
}

#[test]
fn a_table_in_any_dialect_is_seldom_refused_and_never_misread() {
    let (mut all, mut refused) = (0, 0);
    for mut rng in seeds() {
        let matrix = random_matrix(&mut rng);
        let text = as_people_save(&mut rng, &matrix);
        let wanted =
            if matrix.0[0] == matrix.0[1] && rng.random() { Wanted::Squares } else { Wanted::Matrices };
        match read(text.as_bytes(), wanted) {
            Err(_) => refused += 1,
            outcome => assert_eq!(outcome, Ok(matrix), "{text:?}"),
        }
        all += 1;
    }
    assert!(refused * 100 <= all, "{refused} of {all} were refused");
}

#[test]
fn a_damaged_cell_never_shrinks_a_plain_table() {
    for mut rng in seeds() {
        let ((shape, values), mirror) = (random_matrix(&mut rng), rng.random::<bool>());
        let mirrored = |at: usize| {
            if mirror && shape[0] == shape[1] { at.min(at % shape[0] * shape[0] + at / shape[0]) } else { at }
        };
        let mut cells: Vec<_> = (0..values.len()).map(|at| format!("{:?}", values[mirrored(at)])).collect();
        let (at, damage) =
            (rng.random_range(0..cells.len()), ["\"\"", "NA", "#DIV/0!", "(1.5)", "7%", "1e999"]);
        cells[at] = damage.choose(&mut rng).unwrap().to_string();
        let text = cells.chunks(shape[1]).map(|row| row.join(",")).collect::<Vec<_>>().join("\n");
        // An empty cell at the end of a lone row is a trailing separator.
        if !(shape[0] == 1 && at > 0 && at + 1 == shape[1] && cells[at] == "\"\"") {
            let place = format!("row {}, column {} ", at / shape[1] + 1, at % shape[1] + 1);
            assert!(
                read(text.as_bytes(), Wanted::Matrices).is_err_and(|message| message.contains(&place)),
                "{text:?}"
            );
        }
    }
}

#[test]
fn a_mangled_file_gives_a_whole_matrix_or_a_short_message() {
    let pieces = [
        "\"",
        "\n",
        "\r",
        ",",
        ";",
        " ",
        "\0",
        "é",
        "-",
        "9999",
        "18446744073709551615",
        "((((((((",
        "[",
        "sep=é\n",
    ];
    let coordinate = b"%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n1 1 4\n3 2 -2D0\n";
    for mut rng in seeds() {
        let matrix = random_matrix(&mut rng);
        let others = [as_people_save(&mut rng, &matrix).into_bytes(), coordinate.into()];
        for mut file in in_every_format(&matrix).into_iter().chain(others) {
            for _ in 0..rng.random_range(1..5) {
                let at = rng.random_range(0..=file.len().min(128));
                let end = file.len().min(at + *[0, 0, 1, 3, 1000].choose(&mut rng).unwrap());
                let piece =
                    pieces.choose(&mut rng).unwrap().repeat(*[0, 1, 1, 1, 50].choose(&mut rng).unwrap());
                file.splice(at..end, if rng.random() { piece.into_bytes() } else { vec![rng.random()] });
            }
            match read(&file, Wanted::Vectors) {
                Ok((shape, values)) => assert_eq!(values.len(), shape.iter().product::<usize>()),
                Err(message) => {
                    assert!(message.len() < 600 && !message.contains(char::is_control), "{message}")
                }
            }
        }
    }
}
