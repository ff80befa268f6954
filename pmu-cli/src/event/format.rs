//! Where a PMU's term goes in `perf_event_attr`: a file in its `format` folder.

use super::Encoding;

pub const CONFIG_WORDS: [&str; 4] = ["config", "config1", "config2", "config3"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    pub name: String,
    /// An index into `CONFIG_WORDS`.
    word: usize,
    /// A value's bits fill the mask from its low end.
    mask: u64,
}

impl Format {
    /// Reads a layout such as `config:0-7,32-35`.
    pub fn parse(name: &str, layout: &str) -> Option<Self> {
        let (word, ranges) = layout.trim().split_once(':')?;
        let word = CONFIG_WORDS.iter().position(|known| *known == word)?;
        let mut mask = 0;
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            for bit in low.trim().parse::<u32>().ok()?..=high.trim().parse().ok()? {
                mask |= 1u64.checked_shl(bit)?;
            }
        }
        let name = name.to_owned();
        (mask != 0).then_some(Self { name, word, mask })
    }

    /// One of `config` to `config3`, which every PMU takes as terms.
    pub fn whole_word(name: &str) -> Option<Self> {
        Self::parse(name, &format!("{name}:0-63"))
    }

    pub fn max(&self) -> u64 {
        u64::MAX >> self.mask.count_zeros()
    }

    /// Replaces the field. Bits of `value` beyond `max` are dropped.
    pub fn set(&self, encoding: &mut Encoding, value: u64) {
        let words = [
            &mut encoding.config,
            &mut encoding.config1,
            &mut encoding.config2,
            &mut encoding.config3,
        ];
        let placed = self.bits().map(|(from, to)| (value >> from & 1) << to);
        *words[self.word] = *words[self.word] & !self.mask | placed.sum::<u64>();
    }

    pub fn get(&self, encoding: &Encoding) -> u64 {
        let words = [
            encoding.config,
            encoding.config1,
            encoding.config2,
            encoding.config3,
        ];
        let word = words[self.word];
        self.bits().map(|(to, from)| (word >> from & 1) << to).sum()
    }

    /// Orders fields as they lie in the attribute.
    pub fn position(&self) -> (usize, u32) {
        (self.word, self.mask.trailing_zeros())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.word == other.word && self.mask & other.mask != 0
    }

    /// Pairs each bit of a value with its bit in the word.
    fn bits(&self) -> impl Iterator<Item = (usize, u32)> {
        (0..64).filter(|bit| self.mask >> bit & 1 == 1).enumerate()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_field_round_trips_and_leaves_its_neighbours() {
        let event = Format::parse("event", "config:0-7,32-35\n").unwrap();
        let mut encoding = Encoding {
            config: 0xff00,
            ..Encoding::default()
        };
        event.set(&mut encoding, 0x1a0);
        assert_eq!(encoding.config, 0x1_0000_ffa0);
        for value in 0..=event.max() {
            event.set(&mut encoding, value);
            assert_eq!(
                (event.get(&encoding), encoding.config & 0xff00),
                (value, 0xff00)
            );
        }
    }

    #[test]
    fn a_broken_layout_is_refused() {
        for layout in [
            "",
            "config",
            "config:64",
            "config:7-0",
            "config9:0",
            "config:0-4000000000",
        ] {
            assert_eq!(Format::parse("x", layout), None, "{layout}");
        }
    }
}
