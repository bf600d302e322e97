//! Events that fill many batches. Opening a clip compares those in memory with those that are read again.

use evsharp_core::{Event, Span};
use evsharp_io::{ReadOptions, Recording};

use crate::{
    assert_refused, assert_warned,
    clip::{Clip, FRAMES, SIZE, events, plain, table, table_with},
    formats::survives_damage,
};

/// Two each microsecond, evenly over the sensor.
fn many() -> Vec<Event> {
    let event = |n: usize| Event {
        t: n as i64 / 2,
        x: (n * 7 % 48) as u16,
        y: (n / 48 % 32) as u16,
        brighter: n.is_multiple_of(3),
    };
    (0..90_000).map(event).collect()
}

#[test]
fn long_tables_read_alike_in_every_form() {
    let (clip, events) = (Clip::new(), many());
    let (early, late) = events.split_at(40_000);
    let seconds = |t: i64| format!("{:.18e}", t as f64 / 1e6);
    let utf16 =
        |text: String| Vec::from_iter([0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes));
    for text in [
        table("\u{feff}t x y p\r\n", " {t}  {x} {y} {p}\r\n", &events).into_bytes(),
        (plain(early) + "# a pause\n\n" + &plain(late)).into_bytes(),
        table_with("t_s;x;y;p\n", "{t};{x},0;{y};{p}\n", &events, seconds).into_bytes(),
        table("t,note,x,y,p\n", "{t},\"a\nb\",{x},{y},{p}\n", &events).into_bytes(),
        utf16(plain(&events)),
    ] {
        assert!(clip.open(FRAMES, text).unwrap().events == events);
    }
    assert_refused(clip.open(FRAMES, plain(&events) + "45000,1,1,2\n"), &["line 90002", "polarity"]);
}

/// Its stretches are parsed apart, each by a reader that has seen none of the others.
#[test]
fn what_concerns_a_whole_table_holds_across_its_stretches() {
    let (clip, events) = (Clip::new(), many());
    let text = table("t,x,y,p,pad\n", "{t},{x},{y},{p},0.12345678901234567890\n", &events);
    assert!(text.len() > 6 << 19 && clip.open(FRAMES, &text).unwrap().events == events);

    let (early, late) = text.split_at(text[..4 << 19].rfind('\n').unwrap());
    let mixed = [early, &late.replace(",0,0.1", ",-1,0.1")].concat();
    assert_refused(clip.open(FRAMES, mixed), &["both 0 and -1"]);
    let twice_wrong = text.replacen("\n20000,", "\nfirst,", 1).replacen("\n30000,", "\nsecond,", 1);
    assert_refused(clip.open(FRAMES, twice_wrong), &["line 40002", "first"]);
}

#[test]
fn any_span_is_found_in_any_order_even_if_the_file_is_not_sorted() {
    let (clip, events) = (Clip::new(), many());
    let (early, late) = events.split_at(40_000);
    assert_warned(&clip.open(FRAMES, plain(&[late, early].concat())).unwrap().warnings, "sorted");
    let options = ReadOptions { events_in_memory: Some(0), ..ReadOptions::default() };
    let mut recording = Recording::open(clip.0.path(), &options).unwrap();
    recording.events.shift(-7);
    let shifted = Vec::from_iter(events.iter().map(|&event| Event { t: event.t - 7, ..event }));
    for span in [Span::new(44_000, 50_000), Span::new(-100, 3), Span::new(16_000, 37_000), Span::at(5)] {
        assert!(recording.events.during(span).unwrap() == span.select(&shifted), "{span}");
    }
    assert_eq!(recording.events.counts(&[Span::new(-7, 50_000), Span::new(50_000, 60_000)]), [90_000, 0]);

    std::fs::write(clip.0.path().join("events.csv"), plain(&events[..9])).unwrap();
    assert_refused(recording.events.all(), &["changed while"]);
}

#[test]
fn hot_pixels_are_dropped_and_busy_edges_are_not() {
    let firing = |x, y| (0..45_000).step_by(500).map(move |t| Event { t, x, y, brighter: true });
    let mut real =
        Vec::from_iter(events().into_iter().chain((5..9).flat_map(|y| [20, 21].map(|x| firing(x, y))).flatten()));
    real.retain(|event| ![(0, 0), (30, 20), (31, 20)].contains(&(event.x, event.y)));
    let mut all = Vec::from_iter(real.iter().copied().chain(firing(0, 0)).chain(firing(30, 20)).chain(firing(31, 20)));
    [&mut real, &mut all].into_iter().for_each(|events| events.sort_by_key(|event| event.t));

    let (clip, options) = (Clip::new(), ReadOptions { sensor: Some(SIZE), ..ReadOptions::default() });
    let opened = clip.open_with(FRAMES, plain(&all), &options).unwrap();
    assert_eq!((opened.hot_pixels, opened.events), ((3, 270), real));
    assert_eq!(
        clip.open_with(FRAMES, plain(&all), &ReadOptions { keep_hot_pixels: true, ..options }).unwrap().events,
        all
    );
}

#[test]
fn what_is_beyond_the_limits_is_refused_at_once() {
    let clip = Clip::new();
    assert_refused(clip.open(FRAMES, "60000 40000\n1,2,3,1\n"), &["60000x40000", "at most"]);
    assert_refused(clip.open(FRAMES, "1,2,3,1\n".to_owned() + &"7".repeat(3 << 20)), &["over a megabyte"]);
    assert_refused(clip.open(FRAMES, [0, 1, 2, 3, 200].repeat(50)), &["not text, AEDAT"]);
}

#[test]
fn damage_to_text_never_panics() {
    survives_damage(table("48 32\nt_us;x;y;p\n", "{t},5e0;{x};-{y};{p}\r\n", &events()[..40]).as_bytes());
}
