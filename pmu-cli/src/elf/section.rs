//! A section that is read, and decompressed, only where it is looked at.

use std::{
    cell::{OnceCell, RefCell},
    io::{self, BufReader, Read},
    ops::Range,
    os::unix::fs::FileExt,
};

use object::{LittleEndian as Le, elf};

use super::{Bytes, Elf, Extent};

const PAGE: usize = 8 << 10;
const MAX_BYTES: u64 = 8 << 30;
const MAX_COMPRESSED_BYTES: u64 = 2 << 30;
/// What one section may hold in memory. Reads fail beyond it.
const MAX_PAGES_HELD: usize = (128 << 20) / PAGE;
const MAX_PAGES_KEPT: usize = MAX_PAGES_HELD / 4 * 3;
/// Up to this size a section that is read twice is better kept than decompressed each time.
const SMALL_BYTES: usize = 16 << 20;
/// Pages are listed in groups, so that a huge section costs little until it is read.
const GROUP: usize = 256;

type Page = OnceCell<Box<[u8]>>;

/// The default is empty.
#[derive(Default)]
pub struct Section {
    pub address: u64,
    len: usize,
    stored: Option<Stored>,
    groups: Vec<OnceCell<Box<[Page]>>>,
    held: RefCell<Vec<usize>>,
    /// Decompression only goes forwards. This stream drops the pages that it passes.
    ahead: RefCell<Option<Stream>>,
    /// This one starts when a passed page is wanted after all, and keeps every page.
    behind: RefCell<Option<Stream>>,
}

#[derive(Clone)]
struct Stored {
    bytes: Bytes,
    compression: Option<elf::CompressionType>,
}

struct Stream {
    decoder: Box<dyn Read + Send>,
    next_page: usize,
}

impl Section {
    pub fn named(elf: &Elf, name: &str) -> Option<Self> {
        Self::new(elf, elf.section(name)?)
    }

    pub fn new(elf: &Elf, extent: &Extent) -> Option<Self> {
        let mut bytes = elf.stored(extent);
        let (len, limit, compression) = if extent.compressed {
            let header: elf::CompressionHeader64<Le> = elf.array(extent.offset, 1)?.pop()?;
            bytes.range.start += size_of_val(&header) as u64;
            let compression = elf.is_64.then_some(header.ch_type.get(Le))?;
            (
                header.ch_size.get(Le),
                MAX_COMPRESSED_BYTES,
                Some(compression),
            )
        } else {
            (extent.size, MAX_BYTES, None)
        };
        (len <= limit).then(|| Self {
            address: extent.address,
            len: len as usize,
            stored: Some(Stored { bytes, compression }),
            groups: vec![OnceCell::new(); (len as usize).div_ceil(PAGE * GROUP)],
            ..Self::default()
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn is_compressed(&self) -> bool {
        (self.stored.as_ref()).is_some_and(|stored| stored.compression.is_some())
    }

    pub fn bytes_held(&self) -> usize {
        self.held.borrow().len() * PAGE
    }

    /// The bytes from `offset` to the end of its page: at least one.
    pub fn bytes_from(&self, offset: usize) -> Option<&[u8]> {
        let index = (offset < self.len).then_some(offset / PAGE)?;
        let page = self.page(index);
        if page.get().is_none() {
            self.load(index)?;
        }
        page.get()?.get(offset % PAGE..)
    }

    /// Announces reads all over `range`, so that decompression keeps what it passes there.
    pub fn expect(&self, range: Range<usize>) {
        if self.is_compressed() {
            let pages = range.start / PAGE..range.end.div_ceil(PAGE);
            pages
                .take_while(|page| self.bytes_from(page * PAGE).is_some())
                .count();
        }
    }

    /// Frees the pages that are cheap to get again.
    pub fn release(&mut self) {
        let position = |stream: &Option<Stream>| stream.as_ref().map(|stream| stream.next_page);
        let kept = position(self.behind.get_mut()).unwrap_or(0);
        // What comes next may begin in the last pages that were decompressed.
        let recent =
            position(self.ahead.get_mut()).map_or(usize::MAX, |next| next.saturating_sub(2));
        self.held.get_mut().retain(|&index| {
            let keep = index < kept || index >= recent;
            if !keep && let Some(group) = self.groups[index / GROUP].get_mut() {
                group[index % GROUP].take();
            }
            keep
        });
    }

    /// Frees every page, and the state of decompression.
    pub fn forget(&mut self) {
        (self.ahead, self.behind, self.held) = Default::default();
        self.groups.fill(OnceCell::new());
    }

    /// Announces another pass from the start.
    pub fn start_over(&mut self) {
        if self.len > SMALL_BYTES {
            *self.ahead.get_mut() = None;
        }
    }

    fn page(&self, index: usize) -> &Page {
        &self.groups[index / GROUP].get_or_init(|| vec![Page::new(); GROUP].into())[index % GROUP]
    }

    fn page_len(&self, index: usize) -> usize {
        PAGE.min(self.len - index * PAGE)
    }

    fn hold(&self, index: usize, bytes: Vec<u8>) -> Option<()> {
        let mut held = self.held.borrow_mut();
        (held.len() < MAX_PAGES_HELD).then_some(())?;
        if self.page(index).set(bytes.into()).is_ok() {
            held.push(index);
        }
        Some(())
    }

    fn load(&self, index: usize) -> Option<()> {
        let stored = self.stored.as_ref()?;
        if stored.compression.is_some() {
            return self.decompress(stored, index);
        }
        let offset = stored
            .bytes
            .range
            .start
            .checked_add((index * PAGE) as u64)?;
        let mut page = vec![0; self.page_len(index)];
        stored.bytes.source.read_exact_at(&mut page, offset).ok()?;
        self.hold(index, page)
    }

    fn decompress(&self, stored: &Stored, index: usize) -> Option<()> {
        let was_passed =
            (self.ahead.borrow().as_ref()).is_some_and(|ahead| ahead.next_page > index);
        (!was_passed || index < MAX_PAGES_KEPT).then_some(())?;
        let mut slot = if was_passed {
            &self.behind
        } else {
            &self.ahead
        }
        .borrow_mut();
        let stream = match &mut *slot {
            Some(stream) => stream,
            none => none.insert(stored.stream()?),
        };
        let mut passed = Vec::new();
        while stream.next_page <= index {
            let page = stream.next_page;
            passed.resize(self.page_len(page), 0);
            if stream.decoder.read_exact(&mut passed).is_err() {
                stream.decoder = Box::new(io::empty());
                return None;
            }
            stream.next_page += 1;
            if page == index || was_passed {
                self.hold(page, std::mem::take(&mut passed))?;
            }
        }
        Some(())
    }
}

impl Stored {
    fn stream(&self) -> Option<Stream> {
        let input = BufReader::with_capacity(2 * PAGE, self.bytes.clone());
        let decoder: Box<dyn Read + Send> = match self.compression? {
            elf::ELFCOMPRESS_ZLIB => {
                // zlib is fastest when it has room for much more than its window.
                let decoder = flate2::bufread::ZlibDecoder::new(input);
                Box::new(BufReader::with_capacity(self.buffer_len(), decoder))
            }
            elf::ELFCOMPRESS_ZSTD => Box::new(zstd::Decoder::with_buffer(input).ok()?),
            _ => return None,
        };
        Some(Stream {
            decoder,
            next_page: 0,
        })
    }

    fn buffer_len(&self) -> usize {
        let stored = self.bytes.range.end.saturating_sub(self.bytes.range.start);
        (stored as usize / 16).clamp(PAGE, 16 * PAGE)
    }
}
