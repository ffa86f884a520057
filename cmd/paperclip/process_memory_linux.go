package main

import "golang.org/x/sys/unix"

// protectProcessMemory keeps the user's other processes, agents among them, from reading this
// one's memory and its original environment. It does not stop root, and programs
// that this process starts do not inherit it.
func protectProcessMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
