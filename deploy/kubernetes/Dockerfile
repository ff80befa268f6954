# Build in a folder that holds the static binary from `cargo xtask dist`, named pmutrace.
FROM scratch
COPY pmutrace /usr/bin/pmutrace
ENTRYPOINT ["/usr/bin/pmutrace"]
