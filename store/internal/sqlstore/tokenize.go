package sqlstore

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/paperclip/paperclip/internal/text"
)

// maxWord is the number of significant bytes of a word.
const maxWord = 64

// tokenize returns the distinct words of s, for both the index and a search. They contain no white space, and
// of ASCII only lower-case letters, digits and a dash.
//
// A word is a run of letters and digits, or one symbol such as an emoji. A script without spaces
// gives each pair of neighbours, and its last character. A word, a dash and a number, such as
// ACM-12, give the two and also the whole. A search uses only the most selective of these.
func tokenize(s string, search bool) (words []string) {
	s = foldText(s)
	var before string // the word that a dash has just followed
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		class := classifyRune(r)
		for size < len(s) && class != classSymbol {
			next, n := utf8.DecodeRuneInString(s[size:])
			if classifyRune(next) != class {
				break
			}
			size += n
		}
		run, joined := s[:size], before
		s, before = s[size:], ""
		switch class {
		case classSeparator:
			if run == "-" {
				before = joined
			}
		case classSymbol:
			words = append(words, run)
		case classUnspaced:
			words = appendPairs(words, run, search)
		case classSpaced:
			before = text.HeadBytes(run, maxWord)
			words = appendWord(words, joined, before, search)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// appendWord appends word. joined is the previous word if a dash connects the two.
func appendWord(words []string, joined, word string, search bool) []string {
	if joined == "" || !isNumber(word) {
		return append(words, word)
	}
	if !search {
		words = append(words, word)
	} else if words[len(words)-1] == joined {
		words = words[:len(words)-1]
	}
	return append(words, joined+"-"+word)
}

func appendPairs(words []string, run string, search bool) []string {
	letters := []rune(run)
	for i := range len(letters) - 1 {
		words = append(words, string(letters[i:i+2]))
	}
	if !search || len(letters) == 1 {
		words = append(words, string(letters[len(letters)-1]))
	}
	return words
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }

// requiresExactMatch reports whether a search word matches only itself, and not as a prefix.
func requiresExactMatch(word string) bool { return isNumber(word[strings.LastIndexByte(word, '-')+1:]) }

type runeClass int

const (
	classSeparator runeClass = iota
	classSpaced
	classUnspaced
	classSymbol
)

func classifyRune(r rune) runeClass {
	switch {
	case 'a' <= r && r <= 'z' || '0' <= r && r <= '9':
		return classSpaced
	case r < utf8.RuneSelf:
		return classSeparator
	case unicode.Is(unicode.So, r):
		return classSymbol
	case !text.IsWord(r):
		return classSeparator
	case r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return classUnspaced
	}
	return classSpaced
}

// foldText removes letter case, accents and compatibility forms from s.
func foldText(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(s)
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36f || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(text.SanitizeUTF8(s)))))
}
