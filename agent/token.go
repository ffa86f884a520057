package agent

import (
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/mask"
)

const (
	tokenIssuer   = "paperclip"
	tokenAudience = "paperclip-api"
)

// Tokens signs the HS256 tokens with which agents authenticate during a run. A token stops working
// when its run ends, whatever its expiry says.
type Tokens struct {
	key    []byte
	clock  core.Clock
	parser *jwt.Parser
}

// NewTokens returns Tokens that sign with key.
func NewTokens(key []byte, clock core.Clock) *Tokens {
	return &Tokens{key, clock, jwt.NewParser(
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithStrictDecoding(),
		jwt.WithIssuer(tokenIssuer), jwt.WithAudience(tokenAudience),
		jwt.WithExpirationRequired(), jwt.WithTimeFunc(clock.Now),
	)}
}

type runClaims struct {
	jwt.RegisteredClaims
	// Audience shadows the embedded one, which would be written as a list.
	Audience    string         `json:"aud"`
	Company     core.CompanyID `json:"company_id"`
	Run         core.RunID     `json:"run_id"`
	AdapterType string         `json:"adapter_type"`
}

func (c runClaims) GetAudience() (jwt.ClaimStrings, error) { return jwt.ClaimStrings{c.Audience}, nil }

// Sign returns the token of one of a's runs.
func (t *Tokens) Sign(a Agent, run core.RunID, lifetime time.Duration) (string, error) {
	now := t.clock.Now()
	return jwt.NewWithClaims(jwt.SigningMethodHS256, runClaims{
		Issuer: tokenIssuer, Subject: a.ID.String(),
		IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(lifetime)),
		Audience: tokenAudience, Company: a.CompanyID, Run: run, AdapterType: a.AdapterType,
	}).SignedString(t.key)
}

func (t *Tokens) verify(token string) (core.Actor, bool) {
	var c runClaims
	if _, err := t.parser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return t.key, nil }); err != nil {
		return core.Actor{}, false
	}
	id, err := core.ParseID[core.AgentID](c.Subject)
	return core.Agent(c.Company, id, c.Run), err == nil && !c.Run.IsZero()
}

// credentialPattern matches our keys, and HS256 tokens that may be ours.
var credentialPattern = regexp.MustCompile(`pcp_[0-9a-f]{48}|eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9\.[\w-]+\.[\w-]{43}`)

// Mask hides the keys and the unexpired run tokens in s.
func (t *Tokens) Mask(s string) string {
	if !strings.Contains(s, "pcp_") && !strings.Contains(s, "eyJ") {
		return s
	}
	return credentialPattern.ReplaceAllStringFunc(s, func(found string) string {
		if _, valid := t.verify(found); valid || strings.HasPrefix(found, "pcp_") {
			return mask.Hidden
		}
		return found
	})
}
