//! Keys in, screens out, over made-up ticks.

use std::time::Duration;

use ratatui::{Terminal, backend::TestBackend, crossterm::event::KeyCode};

use super::{draw::draw, state::State};
use crate::{event::usual_metrics, live::fixture::cut};

fn tick(state: &mut State, second: u64, cart_cycles: u64) {
    let mut tick = cut(
        second,
        &[
            ("/shop/cart", "main;add;hash", [cart_cycles, 1000]),
            ("/shop/cart", "main;add", [1000, 1000]),
            ("/shop/pay\x1b[2J", "main;charge", [2000, 8000]),
            ("/batch", "", [5000, 1000]),
        ],
    );
    tick.metrics = usual_metrics(&["cycles", "instructions"]);
    state.tick(tick);
}

fn started() -> State {
    let mut state = State::new(Duration::from_secs(1));
    (0..3).for_each(|second| tick(&mut state, second, 3000));
    state
}

fn press(state: &mut State, keys: &str) {
    for key in keys.chars() {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            '\t' => KeyCode::Tab,
            other => KeyCode::Char(other),
        };
        state.press(code.into());
    }
}

fn screen(state: &mut State, width: u16, height: u16) -> Vec<String> {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| draw(frame, state, &mut 0)).unwrap();
    let lines = terminal.backend().buffer().content.chunks(width.into());
    let text = lines.map(|cells| cells.iter().map(|cell| cell.symbol()).collect());
    text.collect()
}

/// Each line of the table after `keys`: the first words of its name and then its figures.
fn lines(state: &mut State, keys: &str, words: usize) -> Vec<String> {
    press(state, keys);
    let screen = screen(state, 80, 24);
    let names = screen[4].find("total").unwrap_or(0);
    let start = |line: &String| {
        let turned = String::from_iter(line.chars().cycle().skip(names).take(80));
        Vec::from_iter(turned.split_whitespace().take(words)).join(" ")
    };
    let lines = screen[5..22].iter().map(start);
    lines.filter(|line| !line.is_empty()).collect()
}

#[test]
fn the_tree_opens_into_processes_functions_stacks_and_frames() {
    let state = &mut started();
    let tree = [
        "/ 11.0k 11.0k 1.00",
        "shop 6.00k 10.0k 1.67",
        "cart 4.00k 2.00k 0.500",
        r"pay\u{1b}[2J 2.00k 8.00k 4.00",
        "batch 5.00k 1.00k 0.200",
    ];
    assert_eq!(lines(state, "", 4), tree);
    assert_eq!(lines(state, "jj\n", 3), ["962 in/shop/cart 4.00k"]);
    let functions = [
        "hash 3.00k 75.0% 75.0%",
        "add 1.00k 25.0% 100.0%",
        "main 0 0.0% 100.0%",
    ];
    assert_eq!(lines(state, "\n", 4), functions);
    assert_eq!(lines(state, "\n", 6), ["hash < add < main 3.00k"]);
    assert_eq!(lines(state, "\n", 9), ["hash", "add", "main"]);
    assert_eq!(lines(state, "\x1b\x1b", 4), functions);
    assert_eq!(lines(state, "1", 4), tree);
}

#[test]
fn sorting_filtering_and_pausing() {
    let state = &mut started();
    assert_eq!(
        lines(state, "t<", 1)[..2],
        [r"/shop/pay\u{1b}[2J", "/shop/cart"]
    );
    assert_eq!(lines(state, "r", 1)[..2], ["/batch", "/shop/cart"]);
    assert_eq!(lines(state, "s/CAR\n ", 2), ["/shop/cart 4.00k"]);
    tick(state, 3, 7000);
    assert_eq!(lines(state, "", 2), ["/shop/cart 4.00k"]);
    assert_eq!(lines(state, " ", 5), ["/shop/cart 8.00k 2.00k 0.250 ▅▅▅█"]);
    assert!(screen(state, 80, 24)[22].starts_with("Lost: 2 samples"));
}

#[test]
fn any_keys_on_any_screen_are_survived() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut state = State::new(Duration::from_secs(1));
    for step in 0..600 {
        let key = rng.choice(Vec::from_iter("\n\n\n\x1b\tjk1234s<rt /?字".chars()));
        press(&mut state, &String::from_iter(key));
        if step % 50 == 49 {
            tick(&mut state, step, rng.u64(..1 << 60));
        }
        let screen = screen(&mut state, rng.u16(1..140), rng.u16(1..30));
        assert!(!screen.concat().contains(char::is_control));
    }
}
