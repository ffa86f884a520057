package adaptertest

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

// IsAlive reports whether a process is running, and is no zombie. It needs Linux.
func IsAlive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !strings.Contains(string(status), "(zombie)") && !strings.Contains(string(status), "(dead)")
}

// AssertExited checks that text lists n PIDs, and that none of them is alive.
func AssertExited(t testing.TB, text string, n int) {
	t.Helper()
	fields := strings.Fields(text)
	if len(fields) != n {
		t.Errorf("want %d PIDs, got %q", n, text)
	}
	for _, field := range fields {
		if pid, err := strconv.Atoi(field); err != nil || IsAlive(pid) {
			t.Errorf("process %s is still alive", field)
		}
	}
}
