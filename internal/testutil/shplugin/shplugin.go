// Package shplugin makes a plugin for tests out of a shell script.
package shplugin

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/plugin"
)

const script = `
answer() { printf '{"jsonrpc":"2.0","id":%%s,"result":%%s}\n' "$id" "$1"; }
say() { answer "{\"content\":\"$1\"}"; }
while IFS= read -r line; do
	id=${line#*'"id":'}; id=${id%%%%[,\}]*}
	case $line in
	*'"method":"describe"'*) answer '%s' ;;
	*'"method":"initialize"'*) setting=$line; answer '{}' ;;
	*'"method":"executeTool"'*) %s ;;
	*) answer '{}' ;;
	esac
done
`

// Echo is a tool's code that returns the request as its data.
const Echo = `answer "{\"content\":\"echoed\",\"data\":$line}"`

// Manifest returns that of a plugin with the tool "do", which takes a string "how". more is
// put after its last member.
func Manifest(id, version, more string) string {
	return fmt.Sprintf(`{"id":%q,"apiVersion":1,"version":%q,"capabilities":["agent.tools.register"],"tools":[{"name":"do","description":"Does it.",`+
		`"parametersSchema":{"type":"object","properties":{"how":{"type":"string"}},"additionalProperties":false}}]%s}`, id, version, more)
}

// New writes a plugin that runs the shell code tool for each call of a tool. That finds the request
// in $line and the first one in $setting, and ends with "answer JSON" or "say TEXT".
func New(t testing.TB, manifest, tool string) plugin.Source {
	t.Helper()
	testenv.NeedShell(t)
	path := filepath.Join(t.TempDir(), "plugin.sh")
	testenv.Check(t, os.WriteFile(path, fmt.Appendf(nil, script, manifest, tool), 0o600))
	return plugin.Source{Command: "sh", Args: []string{path}, ReadPaths: []string{path}}
}
