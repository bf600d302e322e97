use crate::Desk;

fn rows(table: &str) -> Vec<Vec<&str>> {
    let rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    rows.filter(|row| row.len() == 4).collect()
}

#[test]
fn the_table_has_each_op_and_precision_and_repeats_with_its_seed() {
    let desk = Desk::new();
    let table = desk.run("verify --device interpreter --op mix,implicit --cases 1 --seed 7");
    let counts = Vec::from_iter(rows(&table).iter().map(|row| row[..3].join(" "))).join(", ");
    let expected =
        "implicit f32 4, implicit f16 4, implicit bf16 4, mix f32 1, mix f16 1, mix bf16 1, implicit f16 4, mix f16 1";
    assert_eq!(counts, expected);
    assert!(table.contains("sm_86") && table.contains("sm_75") && table.ends_with("All checks passed.\n"));

    assert!(desk.run("verify --device interpreter --precision f16 --op learned").contains("no training at this"));

    let run = |seed| desk.run(&format!("verify --op mix --cases 3 --seed {seed}"));
    let (first, other) = (run(7), run(8));
    assert!(first.starts_with("On the CPU") && first == run(7) && rows(&first) != rows(&other), "{first}{other}");
    assert!((0.01..=1.0).contains(&rows(&first)[0][3].parse::<f64>().unwrap()));
}

#[test]
fn what_cannot_be_checked_is_refused() {
    let desk = Desk::new();
    desk.refuses("verify --device cuda", "NVIDIA");
    desk.refuses("verify --device cpu --precision f16", "f16 needs a GPU");
    desk.refuses("verify --op convolution", "conv, sparse-conv, deform");
    desk.refuses("verify --cases 0", "--cases");
}
