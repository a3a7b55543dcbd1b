"""What the benchmarks share: processes on private sockets, frames to send, and ways of timing."""
