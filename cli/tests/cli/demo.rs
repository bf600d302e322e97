use evsharp_io::Image;

use crate::Desk;

#[test]
fn the_demo_sharpens_its_scene_and_overwrites_nothing() {
    let desk = Desk::new();
    desk.write("evsharp-demo/notes.txt", "mine");
    desk.refuses("demo -o evsharp-demo", "not empty");

    let report = desk.run("demo");
    let line = report.lines().find(|line| line.starts_with("PSNR")).unwrap();
    let [blurry, deblurred, edi] = Vec::from_iter(line.split(' ').filter_map(|word| word.parse::<f64>().ok()))[..]
    else {
        panic!("{line}");
    };
    assert!(deblurred > blurry + 8.0 && deblurred > edi + 1.0, "{line}");
    assert_eq!(desk.list("evsharp-demo"), ["notes.txt"]);
    assert_eq!(desk.list("evsharp-demo-2"), ["animation.gif", "comparison.png", "recording", "sharp"]);
    assert_eq!(Image::read(desk.path("evsharp-demo-2/comparison.png")).unwrap().size.width, 5 * 288 + 4 * 2);
}
