//! Names the places that the unwinder found.
