package text_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/paperclip/paperclip/internal/text"
)

func TestCutsSplitNoCharacter(t *testing.T) {
	const s, characters = "a世🙂é", 4
	for n := 1; n <= len(s)+1; n++ {
		head, tail := text.HeadBytes(s, n), text.TailBytes(s, n)
		for _, cut := range []string{head, tail} {
			if !utf8.ValidString(cut) || len(cut) > n || len(cut) <= min(n, len(s))-utf8.UTFMax {
				t.Errorf("%d bytes: got %q", n, cut)
			}
		}
		if !strings.HasPrefix(s, head) || !strings.HasSuffix(s, tail) {
			t.Errorf("%d bytes: got %q and %q", n, head, tail)
		}
		if brief := text.Truncate(s, n); utf8.RuneCountInString(brief) != min(n, characters) || strings.HasSuffix(brief, "…") != (n < characters) {
			t.Errorf("%d characters: got %q", n, brief)
		}
	}
}
