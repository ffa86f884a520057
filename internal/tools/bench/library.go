package bench

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Root is the library's directory, as seen from a table's.
const Root = "../../../.."

// Output runs a program in [Root] and returns its standard output. It fails the test if the program does.
func Output(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = Root, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return out
}

var result = regexp.MustCompile(`(?m)^Benchmark\w+/(postgres|sqlite)/(\S+)\s+\d+\s+([\d.]+) ns/op`)

// OnStores runs one of the library's benchmarks, whose cases are named STORE/CASE, and returns
// a table of each case's mean time on Postgres and on SQLite. args are further flags of go test.
func OnStores(t *testing.T, pkg, benchmark string, args ...string) [][]string {
	t.Setenv("PAPERCLIP_TEST_STORES", "postgres sqlite")
	out := Output(t, "go", append([]string{"test", pkg, "-run=^$", "-bench=^" + benchmark + "$", "-benchtime=10x", "-timeout=0"}, args...)...)
	rows, index := [][]string{{"", "Postgres", "SQLite"}}, map[string]int{}
	for _, m := range result.FindAllStringSubmatch(string(out), -1) {
		name := strings.TrimSuffix(m[2], fmt.Sprint("-", runtime.GOMAXPROCS(0)))
		ns, err := strconv.ParseFloat(m[3], 64)
		if err != nil {
			t.Fatal(err)
		}
		if index[name] == 0 {
			index[name], rows = len(rows), append(rows, []string{"`" + name + "`"})
		}
		rows[index[name]] = append(rows[index[name]], Millis(time.Duration(ns)))
	}
	if len(index) == 0 {
		t.Fatalf("%s gave no results:\n%s", benchmark, out)
	}
	return rows
}
