package catalog

import (
	"regexp"
	"strings"
	"sync"
)

var (
	// options select no other price: "[1m]", and OpenRouter's routing variants. Any other
	// tag, such as Ollama's ":70b", names another model.
	options = regexp.MustCompile(`\[.*\]$|(:(nitro|floor|exacto|online|thinking|beta))+$`)
	// bedrockID is [region.]vendor.model[-v1[:0[:200k]]].
	bedrockID = regexp.MustCompile(`^(?:[a-z-]+\.)?(?:anthropic|openai|google|xai|zai|moonshotai|minimax)\.(.+?)(?:-v\d+(?::\w+)*)?$`)
	// snapshot is a date, or Vertex AI's [-v2]@version.
	snapshot = regexp.MustCompile(`(-\d{8}|-\d{4}-\d\d-\d\d|(-v\d+)?@.*)$`)
	// freeVariant is OpenRouter's name of a model that it serves without charge.
	freeVariant = regexp.MustCompile(`/[^/]+:free$`)
	// versionFirst matches "claude-4-5-sonnet", which is also spelled "claude-sonnet-4-5".
	versionFirst = regexp.MustCompile(`^claude-(\d+(?:-\d+)?)-([a-z]+)`)
	separators   = strings.NewReplacer(".", "-", " ", "-")
)

// Match is what the catalog knows of a reported model name.
type Match struct {
	// Names are the lower-case names under which the model may be priced, the most exact first.
	Names []string
	// Key is equal for all spellings of one model.
	Key string
	// Row is the model's price, or the ceiling if Found is false.
	Row   Row
	Found bool
}

// FindModel matches a model name that a provider reported.
func FindModel(provider, model string) Match {
	exact := strings.ToLower(model)
	plain := options.ReplaceAllString(exact, "")
	dated := bedrockID.ReplaceAllString(plain[strings.LastIndexByte(plain, '/')+1:], "$1")
	undated := snapshot.ReplaceAllString(dated, "")
	match := Match{Names: []string{exact, dated, undated}, Key: buildKey(undated), Row: GetCeiling()}
	if freeVariant.MatchString(plain) {
		match.Row, match.Found = Row{}, true
		return match
	}
	for _, name := range []string{plain, inferVendor(provider) + "/" + plain, dated, undated} {
		row, found := getIndex()[buildKey(name)]
		if found {
			key := buildKey(snapshot.ReplaceAllString(row.Model, ""))
			return Match{Names: append(match.Names, row.Model), Key: key, Row: row, Found: true}
		}
	}
	return match
}

// inferVendor returns the vendor behind a provider or program name, such as "gemini-cli".
func inferVendor(provider string) string {
	provider = strings.ToLower(provider)
	switch {
	case strings.Contains(provider, "anthropic"), strings.Contains(provider, "claude"):
		return "anthropic"
	case strings.Contains(provider, "google"), strings.Contains(provider, "gemini"):
		return "google"
	}
	return provider
}

// buildKey removes the differences in separators and word order from a lower-case name.
func buildKey(name string) string {
	return versionFirst.ReplaceAllString(separators.Replace(name), "claude-$2-$1")
}

// getIndex returns the rows by the key of each name and alias.
var getIndex = sync.OnceValue(func() map[string]Row {
	index := map[string]Row{}
	for _, row := range ListRows() {
		index[buildKey(row.Model)] = row
		for _, alias := range row.Aliases {
			index[buildKey(alias)] = row
		}
	}
	return index
})
