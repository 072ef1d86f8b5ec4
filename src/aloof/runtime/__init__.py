"""What every layer runs on: compiling, threads, memory, progress and options."""
