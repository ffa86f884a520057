package company

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/paperclip/paperclip/internal/kernel"
)

// findFreePrefix returns the first three letters of name. If they are taken it adds
// A, B and so on, and after Z random letters.
func (s *Service) findFreePrefix(instance *kernel.Tx, name string) (string, error) {
	base := cmp.Or(takeLetters(strings.ToUpper(name), 3), "CMP")
	for n, prefix := 0, base; ; n++ {
		taken, err := s.store.Companies().List(instance, Query{IssuePrefix: prefix})
		if err != nil || len(taken) == 0 {
			return prefix, err
		}
		if n < 26 {
			prefix = base + string(rune('A'+n))
		} else {
			prefix = base + takeLetters(rand.Text(), 4)
		}
	}
}

// takeLetters returns the first n letters from A to Z in s.
func takeLetters(s string, n int) string {
	s = strings.Map(func(r rune) rune {
		if r < 'A' || r > 'Z' {
			return -1
		}
		return r
	}, s)
	return s[:min(n, len(s))]
}
