use evsharp::Weights;

use crate::Desk;

#[test]
fn a_dataset_or_a_sample_gives_weights_that_deblur_takes() {
    let desk = Desk::new();
    desk.run("simulate -o data --train 1 --test 1 --size 32x16 --blur 8");
    for (input, output) in [("data", "new/camera.safetensors"), ("data/test/simulated_000000.npz", "one")] {
        let said = desk.run(&format!("tune {input} -o {output} --minutes 0.001"));
        let weights = Weights::load(desk.path(output)).unwrap();
        assert!(said.contains("held-out score") && weights.network() == Weights::bundled().network(), "{said}");
        assert_eq!(weights == Weights::bundled(), said.contains("the starting weights"), "{said}");
    }
    assert_eq!(desk.list("new"), ["camera.safetensors"]);
    desk.run("deblur clip -o out --weights new/camera.safetensors");

    // Its one step, at the end of the time, has a rate of zero.
    let earlier = crate::weights::seeded().to_safetensors().unwrap();
    desk.write("one", &earlier);
    assert!(desk.run("tune data -o one --minutes 0.0001 --overwrite").contains("nothing was written"));
    assert!(desk.read("one") == earlier);
}

#[test]
fn mistakes_show_before_any_work() {
    let desk = Desk::new();
    desk.write("mine", "notes");
    for (line, cause) in [
        ("tune clip -o mine", "mine: already exists"),
        ("tune clip -o mine --overwrite", "only weights are overwritten"),
        ("tune clip -o clip", "this is a folder"),
        ("tune clip -o mine/camera", "mine"),
        ("tune clip -o camera --minutes 0", "from 0.0001"),
        ("tune nowhere -o camera", "nowhere"),
        // No event lies between its two exposures.
        ("tune clip -o camera --threshold 0.4", "events during and between them"),
    ] {
        desk.refuses(line, cause);
    }
    assert_eq!((desk.list(""), desk.read("mine")), (vec!["clip".into(), "mine".into()], b"notes".into()));
}
