//! A pointer whose type the verifier knows, so that fields load without a helper call.

use core::{ffi::c_void, ptr::NonNull};

#[derive(Clone, Copy)]
pub struct Object(NonNull<c_void>);

impl Object {
    #[inline(always)]
    pub fn new(address: u64) -> Option<Self> {
        NonNull::new(address as *mut c_void).map(Self)
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *mut c_void {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn load<T>(self, offset: u32) -> T {
        // SAFETY: the verifier checks the offset against the kernel's BTF, and a fault reads as 0.
        unsafe {
            self.as_ptr()
                .byte_add(offset as usize)
                .cast::<T>()
                .read_volatile()
        }
    }

    #[inline(always)]
    pub fn follow(self, offset: u32) -> Option<Self> {
        Self::new(self.load(offset))
    }
}
