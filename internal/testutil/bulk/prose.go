package bulk

import (
	"math"
	"strings"
)

// vocabulary is how many different words there are.
const vocabulary = 50_000

// frequent are the commonest words. The others are made of syllables.
var frequent = strings.Fields(`the to and fix for in add update test of page with release customer report error build review
	check data user login invoice deploy search email cache migrate billing dashboard export import timeout retry schema
	onboarding pricing checkout webhook backup latency mobile layout copy campaign contract refund audit metrics alert`)

// word returns the word of a rank, from 0.
func word(rank int) string {
	if rank < len(frequent) {
		return frequent[rank]
	}
	const consonants, vowels = "bcdfghklmnprstvw", "aeiou"
	var b []byte
	for n := rank; n > 0; n /= len(consonants) * len(vowels) {
		b = append(b, consonants[n%len(consonants)], vowels[n/len(consonants)%len(vowels)])
	}
	return string(append(b, "nrst"[rank%4]))
}

// skewed returns a number below n, each about as likely as the inverse of its rank.
func (f *firm) skewed(n int) int {
	return min(int(math.Pow(float64(n+1), f.rand.Float64()))-1, n-1)
}

// title returns n words, the first with a capital.
func (f *firm) title(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = word(f.skewed(vocabulary))
	}
	s := strings.Join(words, " ")
	return strings.ToUpper(s[:1]) + s[1:]
}

// prose returns sentences of about n words in all.
func (f *firm) prose(n int) string {
	var sentences []string
	for n > 0 {
		length := 5 + f.rand.IntN(10)
		sentences, n = append(sentences, f.title(length)+"."), n-length
	}
	return strings.Join(sentences, " ")
}
