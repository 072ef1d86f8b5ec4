"""What every layer runs on: compiling, threads, memory, progress, options and messages."""
