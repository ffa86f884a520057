//go:build !linux

package main

// protectProcessMemory has an effect only on Linux.
func protectProcessMemory() error { return nil }
