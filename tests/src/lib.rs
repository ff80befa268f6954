//! Workloads with known answers, and the end-to-end tests that run them.
