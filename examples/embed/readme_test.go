package main

import (
	"os"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestTheReadmeShowsThisProgram(t *testing.T) {
	read := func(path string) string {
		return strings.ReplaceAll(string(testenv.Must(os.ReadFile(path))(t)), "\r\n", "\n")
	}
	_, shown, _ := strings.Cut(read("../../README.md"), "```go\n")
	shown, _, _ = strings.Cut(shown, "```")
	if !strings.HasPrefix(shown, "func main() {") || !strings.Contains(read("main.go"), shown) {
		t.Errorf("the README's example is not func main of main.go:\n%s", shown)
	}
}
