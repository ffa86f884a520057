package text_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/text"
)

func TestMapJSONReplacesStringsAndKeepsAllOtherBytes(t *testing.T) {
	redact := func(s string) string { return strings.ReplaceAll(s, "key", "***") }
	for input, expected := range map[string]string{
		``:                                 ``,
		`{ "a" : [1.50, "x\u0041"] }`:      `{ "a" : [1.50, "x\u0041"] }`,
		`{ "key" : [1.50, "a k\u0065y"] }`: `{ "***" : [1.50, "a ***"] }`,
		`{"a":"key","a":"\"key"}`:          `{"a":"***","a":"\"***"}`,
		`["key", oops]`:                    `["***", oops]`,
	} {
		if got := string(text.MapJSON([]byte(input), redact)); got != expected {
			t.Errorf("MapJSON(%s) = %s, expected %s", input, got, expected)
		}
	}
}
