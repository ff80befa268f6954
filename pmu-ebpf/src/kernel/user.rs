//! A task's user side: its address space, and its registers.

use super::{layout, object::Object};

macro_rules! fields {
    ($type:ident { $($name:ident: $offset:ident,)* }) => {
        #[derive(Clone, Copy)]
        pub struct $type(pub(super) Object);

        impl $type {
            $(#[inline(always)]
            pub fn $name(self) -> u64 {
                self.0.load(layout().$offset)
            })*
        }
    };
}

fields!(Memory {
    arguments_start: mm_arg_start,
    arguments_end: mm_arg_end,
    code_start: mm_start_code,
    code_end: mm_end_code,
    stack_start: mm_start_stack,
    mmap_base: mm_mmap_base,
    executable_pages: mm_exec_pages,
});

fields!(Registers {
    ip: regs_ip,
    sp: regs_sp,
    fp: regs_fp,
    goroutine: regs_goroutine,
});

impl Registers {
    #[inline(always)]
    pub fn lr(self) -> u64 {
        if layout().regs_lr == 0 {
            0
        } else {
            self.0.load(layout().regs_lr)
        }
    }

    #[inline(always)]
    pub fn copy_first(self, words: &mut [u64; 16]) {
        for (offset, word) in (0..).step_by(8).zip(words) {
            *word = self.0.load(offset);
        }
    }

    #[inline(always)]
    pub fn syscall(self) -> u64 {
        self.0.load::<u32>(layout().regs_syscall).into()
    }
}
