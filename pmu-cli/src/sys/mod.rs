//! The only unsafe code: thin wrappers of system calls.
