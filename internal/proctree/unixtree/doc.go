// Package unixtree finds and signals the members of process trees on Linux and macOS,
// and is the program of the watchdog process.
//
// The watchdog is the host's executable, taken over by this package's init function.
// Go initializes packages in import path order as their imports become ready. On Linux
// this package imports nothing that is initialized after os, so the takeover precedes
// every host package that imports os, directly or not. It must therefore not import os,
// bytes, strings, fmt or x/sys/unix there.
package unixtree
