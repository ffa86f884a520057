package login

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// The names under which the programs store the parts of an OAuth credential.
var (
	accessNames   = []string{"accessToken", "access_token", "access"}
	refreshNames  = []string{"refreshToken", "refresh_token", "refresh"}
	expiryNames   = []string{"expiresAt", "expires", "expiry_date", "expires_at", "expires_at_ms"}
	timeNames     = slices.Concat(expiryNames, []string{"refreshTokenExpiresAt", "last_refresh"})
	identityNames = []string{"account_id", "accountId"}
)

var (
	// bearerToken is the syntax of RFC 6750. It excludes a token that carries a server's address.
	bearerToken  = regexp.MustCompile(`^[\w.~+/-]+=*$`)
	refreshToken = regexp.MustCompile(`^[!-~]+$`)
)

const (
	// anthropicPrefix starts every token of Anthropic's.
	anthropicPrefix = "sk-ant-"
	// maxDepth bounds the nesting of a login file.
	maxDepth = 16
)

// field is a scalar of a JSON document, and offset the index of its first byte.
type field struct {
	raw    jsontext.Value
	offset int
}

// text returns the value of a string, and otherwise "".
func (f field) text() (text string) {
	_ = json.Unmarshal(f.raw, &text)
	return text
}

// time reads an RFC 3339 string or a Unix time in seconds or milliseconds. It is otherwise zero.
func (f field) time() time.Time {
	const firstMillisecond = 1e11 // as seconds, it is in the year 5138
	number, err := strconv.ParseFloat(string(f.raw), 64)
	switch {
	case err != nil:
		t, _ := time.Parse(time.RFC3339, f.text())
		return t
	case number < firstMillisecond:
		return time.Unix(int64(number), 0)
	}
	return time.UnixMilli(int64(number))
}

// credential holds the scalars of a JSON object that has a refresh token, by name.
type credential map[string]field

// parseCredentials returns the credentials in content by their JSON pointers. In a list, an id
// replaces the index. Content that is not valid JSON has none.
func parseCredentials(content []byte) map[string]credential {
	if !jsontext.Value(content).IsValid() {
		return nil
	}
	objects := map[jsontext.Pointer]credential{}
	decoder := jsontext.NewDecoder(bytes.NewReader(content))
	for decoder.PeekKind() != 0 && decoder.StackDepth() <= maxDepth {
		parent, length := decoder.StackIndex(decoder.StackDepth())
		isMemberValue := parent == '{' && length%2 == 1
		if kind := decoder.PeekKind(); !isMemberValue || kind == '{' || kind == '[' {
			_, _ = decoder.ReadToken() // content is valid
			continue
		}
		raw, _ := decoder.ReadValue()
		pointer := decoder.StackPointer()
		if objects[pointer.Parent()] == nil {
			objects[pointer.Parent()] = credential{}
		}
		objects[pointer.Parent()][pointer.LastToken()] = field{raw.Clone(), int(decoder.InputOffset()) - len(raw)}
	}
	credentials := map[string]credential{}
	for pointer, c := range objects {
		if c.find(refreshNames).raw == nil {
			continue
		}
		if pointer.LastToken() == "tokens" { // Codex and Hermes store the time beside the object
			c["last_refresh"] = objects[pointer.Parent()]["last_refresh"]
		}
		if id := c["id"].text(); id != "" {
			pointer = pointer.Parent().AppendToken(id)
		}
		credentials[string(pointer)] = c
	}
	return credentials
}

func (c credential) find(names []string) field {
	for _, name := range names {
		if c[name].raw != nil {
			return c[name]
		}
	}
	return field{}
}

func (c credential) accessToken() string  { return c.find(accessNames).text() }
func (c credential) refreshToken() string { return c.find(refreshNames).text() }

// digest identifies the pair of tokens.
func (c credential) digest() string { return hashText(c.accessToken() + " " + c.refreshToken()) }

func hashText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// expiry returns when the access token expires, or zero if that is unknown.
func (c credential) expiry() time.Time {
	if claim := parseClaims(c.accessToken()).ExpiresAt; claim != nil {
		return cmp.Or(c.find(expiryNames).time(), claim.Time)
	}
	return c.find(expiryNames).time()
}

// isDue reports whether a program with the given margin would refresh c now.
func (c credential) isDue(margin time.Duration) bool {
	const codexInterval = 8 * 24 * time.Hour // between refreshes of a token without an expiry
	expiry := c.expiry()
	if last := c["last_refresh"].time(); expiry.IsZero() && !last.IsZero() {
		expiry = last.Add(codexInterval)
	}
	return !expiry.IsZero() && time.Until(expiry) < margin
}

// parseClaims returns the unverified claims of a JWT. Any other token has none.
func parseClaims(token string) (claims jwt.RegisteredClaims) {
	_, _, _ = jwt.NewParser().ParseUnverified(token, &claims)
	return claims
}

// canFollow reports whether c has the form of a refresh of previous, for the same account.
func (c credential) canFollow(previous credential) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	losesPrefix := func(before, after string) bool {
		return strings.HasPrefix(before, anthropicPrefix) && !strings.HasPrefix(after, anthropicPrefix)
	}
	switch {
	case !bearerToken.MatchString(c.accessToken()), !refreshToken.MatchString(c.refreshToken()),
		losesPrefix(previous.accessToken(), c.accessToken()), losesPrefix(previous.refreshToken(), c.refreshToken()),
		c.find(expiryNames).time().IsZero() && !previous.find(expiryNames).time().IsZero(),
		differ(previous.find(identityNames).text(), c.find(identityNames).text()),
		differ(parseClaims(previous.accessToken()).Subject, parseClaims(c.accessToken()).Subject),
		differ(parseClaims(previous["id_token"].text()).Subject, parseClaims(c["id_token"].text()).Subject):
		return false
	}
	return c.accessToken() != previous.accessToken()
}

// edits maps the offset of a field to its replacement.
type edits map[int]edit

type edit struct{ before, after jsontext.Value }

// copyTokens replaces the tokens and times of target with those of refreshed. No other field
// is copied, since a login file can also name a server or a command.
func (e edits) copyTokens(target, refreshed credential) {
	for name, before := range target {
		after := refreshed[name]
		isToken := slices.Contains(accessNames, name) && after.text() == refreshed.accessToken() ||
			slices.Contains(refreshNames, name) && after.text() == refreshed.refreshToken() ||
			name == "id_token" && strings.Count(after.text(), ".") == 2 && bearerToken.MatchString(after.text())
		isTime := slices.Contains(timeNames, name) && !after.time().IsZero() &&
			(before.raw.Kind() == after.raw.Kind() || before.raw.Kind() == 'n')
		if before.raw != nil && (isToken || isTime) {
			e[before.offset] = edit{before.raw, after.raw}
		}
	}
}

// apply returns content with the edits, and every other byte unchanged.
func (e edits) apply(content []byte) []byte {
	var result []byte
	next := 0
	for _, offset := range slices.Sorted(maps.Keys(e)) {
		result = append(append(result, content[next:offset]...), e[offset].after...)
		next = offset + len(e[offset].before)
	}
	return append(result, content[next:]...)
}

// clearRefreshTokens returns content with empty refresh tokens.
func clearRefreshTokens(content []byte) []byte {
	changes := edits{}
	for _, c := range parseCredentials(content) {
		token := c.find(refreshNames)
		changes[token.offset] = edit{token.raw, jsontext.Value(`""`)}
	}
	return changes.apply(content)
}
