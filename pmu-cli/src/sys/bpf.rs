//! The `bpf` calls that aya lacks, or makes only after parsing all of the kernel's BTF.

use std::{
    ffi::{CStr, CString},
    io, mem,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
};

use aya_obj::{
    Function,
    generated::{bpf_attach_type, bpf_attr, bpf_cmd, bpf_map_type, bpf_prog_type},
};
use bytemuck::Pod;

const TEST_RUN_ON_CPU: u32 = 1;
const LOG_BYTES: usize = 1 << 20;

fn zeroed() -> bpf_attr {
    // SAFETY: a union of integers, in which the kernel wants every unused byte to be zero.
    unsafe { mem::zeroed() }
}

/// # Safety
/// Each address in `attr` must be good for what `command` does with it.
unsafe fn bpf(command: bpf_cmd, attr: &mut bpf_attr) -> io::Result<i32> {
    // SAFETY: `attr` has that size, and the caller answers for the addresses in it.
    match unsafe {
        libc::syscall(
            libc::SYS_bpf,
            command as u32,
            &raw mut *attr,
            size_of::<bpf_attr>(),
        )
    } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}

/// # Safety
/// As [`bpf`], for a command that returns a new descriptor.
unsafe fn bpf_fd(command: bpf_cmd, attr: &mut bpf_attr) -> io::Result<OwnedFd> {
    // SAFETY: the caller answers for `attr`, and nothing else owns a new descriptor.
    unsafe { Ok(OwnedFd::from_raw_fd(bpf(command, attr)?)) }
}

fn raw(fd: impl AsFd) -> u32 {
    fd.as_fd().as_raw_fd() as u32
}

pub fn load_btf(btf: &[u8]) -> io::Result<OwnedFd> {
    let mut attr = zeroed();
    attr.__bindgen_anon_7.btf = btf.as_ptr() as u64;
    attr.__bindgen_anon_7.btf_size = btf.len() as u32;
    // SAFETY: the kernel reads only `btf`.
    unsafe { bpf_fd(bpf_cmd::BPF_BTF_LOAD, &mut attr) }
}

pub struct Program<'a> {
    pub name: &'a str,
    pub kind: bpf_prog_type,
    /// How it attaches, and to which of the kernel's BTF types.
    pub attach: Option<(bpf_attach_type, u32)>,
    pub license: &'a CStr,
    pub code: &'a Function,
    pub btf: BorrowedFd<'a>,
}

impl Program<'_> {
    pub fn load(&self) -> io::Result<OwnedFd> {
        self.load_logging(&mut [])
    }

    /// What the verifier says of the program.
    pub fn verifier_log(&self) -> String {
        let mut log = vec![0; LOG_BYTES];
        let _ = self.load_logging(&mut log);
        CStr::from_bytes_until_nul(&log)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    fn load_logging(&self, log: &mut [u8]) -> io::Result<OwnedFd> {
        let mut attr = zeroed();
        let functions = self.code.func_info.func_info_bytes();
        // SAFETY: any bytes are valid for any member.
        let load = unsafe { &mut attr.__bindgen_anon_3 };
        load.prog_type = self.kind as u32;
        load.insns = self.code.instructions.as_ptr() as u64;
        load.insn_cnt = self.code.instructions.len() as u32;
        load.license = self.license.as_ptr() as u64;
        load.prog_btf_fd = raw(self.btf);
        load.func_info = functions.as_ptr() as u64;
        load.func_info_rec_size = self.code.func_info_rec_size as u32;
        load.func_info_cnt = self.code.func_info.len() as u32;
        if let Some((how, to)) = self.attach {
            (load.expected_attach_type, load.attach_btf_id) = (how as u32, to);
        }
        if !log.is_empty() {
            (load.log_level, load.log_buf, load.log_size) =
                (1, log.as_mut_ptr() as u64, log.len() as u32);
        }
        for (into, byte) in load.prog_name[..15].iter_mut().zip(self.name.bytes()) {
            *into = byte as _;
        }
        loop {
            // SAFETY: each address is that of a live slice, with its length.
            match unsafe { bpf_fd(bpf_cmd::BPF_PROG_LOAD, &mut attr) } {
                // A signal interrupted the verifier.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
    }
}

/// A program that was loaded for one tracepoint takes no name.
pub fn attach_tracepoint(program: impl AsFd, name: Option<&str>) -> io::Result<OwnedFd> {
    let name = name.map(CString::new).transpose()?;
    let mut attr = zeroed();
    attr.raw_tracepoint.name = name.as_ref().map_or(0, |name| name.as_ptr() as u64);
    attr.raw_tracepoint.prog_fd = raw(program);
    // SAFETY: the name is a live C string, or null.
    unsafe { bpf_fd(bpf_cmd::BPF_RAW_TRACEPOINT_OPEN, &mut attr) }
}

/// Puts a program at many offsets of one file, in every process. `semaphores` has a file offset, or 0, for each.
pub fn attach_uprobes(
    program: impl AsFd,
    path: &CStr,
    offsets: &[u64],
    semaphores: &[u64],
) -> io::Result<OwnedFd> {
    assert_eq!(offsets.len(), semaphores.len());
    let mut attr = zeroed();
    attr.link_create.__bindgen_anon_1.prog_fd = raw(program);
    attr.link_create.attach_type = bpf_attach_type::BPF_TRACE_UPROBE_MULTI as u32;
    attr.link_create.__bindgen_anon_3.uprobe_multi.path = path.as_ptr() as u64;
    attr.link_create.__bindgen_anon_3.uprobe_multi.offsets = offsets.as_ptr() as u64;
    attr.link_create
        .__bindgen_anon_3
        .uprobe_multi
        .ref_ctr_offsets = semaphores.as_ptr() as u64;
    attr.link_create.__bindgen_anon_3.uprobe_multi.cnt = offsets.len() as u32;
    // SAFETY: the kernel reads a C string, and two arrays of `cnt` words.
    unsafe { bpf_fd(bpf_cmd::BPF_LINK_CREATE, &mut attr) }
}

/// Reading the file to its end runs the program on every task.
pub fn iterate(program: impl AsFd) -> io::Result<OwnedFd> {
    let mut attr = zeroed();
    attr.link_create.__bindgen_anon_1.prog_fd = raw(program);
    attr.link_create.attach_type = bpf_attach_type::BPF_TRACE_ITER as u32;
    // SAFETY: it holds no address.
    let link = unsafe { bpf_fd(bpf_cmd::BPF_LINK_CREATE, &mut attr) }?;
    let mut attr = zeroed();
    attr.iter_create.link_fd = raw(&link);
    // SAFETY: it holds no address.
    unsafe { bpf_fd(bpf_cmd::BPF_ITER_CREATE, &mut attr) }
}

/// Runs a raw tracepoint program once, and gives what it returned.
pub fn run<T: Pod>(program: impl AsFd, arguments: &T, cpu: Option<u32>) -> io::Result<u32> {
    let mut attr = zeroed();
    attr.test.prog_fd = raw(program);
    attr.test.ctx_in = std::ptr::from_ref(arguments) as u64;
    attr.test.ctx_size_in = size_of::<T>() as u32;
    if let Some(cpu) = cpu {
        (attr.test.flags, attr.test.cpu) = (TEST_RUN_ON_CPU, cpu);
    }
    // SAFETY: the kernel reads only `arguments`, and any bytes are valid for `retval`.
    unsafe { bpf(bpf_cmd::BPF_PROG_TEST_RUN, &mut attr).map(|_| attr.test.retval) }
}

/// aya would cut it down to one entry for each CPU.
pub fn create_perf_event_array(entries: u32) -> io::Result<OwnedFd> {
    let mut attr = zeroed();
    attr.__bindgen_anon_1.map_type = bpf_map_type::BPF_MAP_TYPE_PERF_EVENT_ARRAY as u32;
    attr.__bindgen_anon_1.key_size = 4;
    attr.__bindgen_anon_1.value_size = 4;
    attr.__bindgen_anon_1.max_entries = entries;
    // SAFETY: it holds no address.
    unsafe { bpf_fd(bpf_cmd::BPF_MAP_CREATE, &mut attr) }
}

/// A map, with the sizes that make it safe to hand the kernel buffers for it.
pub struct Map {
    fd: OwnedFd,
    key_size: usize,
    value_size: usize,
}

impl AsFd for Map {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Map {
    /// For a map that is not per-CPU. The sizes come from the kernel.
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        // The start of `struct bpf_map_info`: type, id, key size and value size.
        let mut info = [0u32; 4];
        let mut attr = zeroed();
        attr.info.bpf_fd = raw(&fd);
        attr.info.info = info.as_mut_ptr() as u64;
        attr.info.info_len = size_of_val(&info) as u32;
        // SAFETY: the kernel writes at most `info_len` bytes.
        unsafe { bpf(bpf_cmd::BPF_OBJ_GET_INFO_BY_FD, &mut attr) }?;
        Ok(Self {
            fd,
            key_size: info[2] as usize,
            value_size: info[3] as usize,
        })
    }

    pub fn value_size(&self) -> usize {
        self.value_size
    }

    pub fn set<K: Pod>(&self, key: &K, value: &[u8]) -> io::Result<()> {
        assert_eq!(
            (size_of::<K>(), value.len()),
            (self.key_size, self.value_size)
        );
        let mut attr = zeroed();
        attr.__bindgen_anon_2.map_fd = raw(self);
        attr.__bindgen_anon_2.key = std::ptr::from_ref(key) as u64;
        attr.__bindgen_anon_2.__bindgen_anon_1.value = value.as_ptr() as u64;
        // SAFETY: both sizes were checked.
        unsafe { bpf(bpf_cmd::BPF_MAP_UPDATE_ELEM, &mut attr) }.map(drop)
    }

    /// Makes the contents constants to the verifier.
    pub fn freeze(&self) -> io::Result<()> {
        let mut attr = zeroed();
        attr.__bindgen_anon_2.map_fd = raw(self);
        // SAFETY: it holds no address.
        unsafe { bpf(bpf_cmd::BPF_MAP_FREEZE, &mut attr) }.map(drop)
    }
}
