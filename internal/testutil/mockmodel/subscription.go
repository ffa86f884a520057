package mockmodel

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"time"
)

// AccountID names the account of a [Subscription].
const AccountID = "mock-account"

// Tokens are what a refresh issues.
type Tokens struct {
	Access, Refresh, ID string
	Expiry              time.Time
}

// Subscription is a vendor's OAuth service in front of a model. Each refresh token can be redeemed
// once, and the model takes only the latest access token, until it expires.
type Subscription struct {
	// Model answers the calls that are authorized.
	Model http.Handler
	// OnRefresh, if not nil, is called with each request to redeem a token, before it is validated.
	OnRefresh func()

	accessPrefix  string
	mu            sync.Mutex
	tokens        Tokens
	refreshCount  int
	rejectedCount int
}

// NewSubscription returns a subscription whose access token has expired. Its access tokens are
// JWTs behind accessPrefix.
func NewSubscription(model http.Handler, accessPrefix string) *Subscription {
	s := &Subscription{Model: model, accessPrefix: accessPrefix}
	s.issueTokens(time.Now().Add(-time.Hour))
	return s
}

func (s *Subscription) issueTokens(expiry time.Time) {
	encode := func(v obj) string { return base64.RawURLEncoding.EncodeToString([]byte(jsonText(v))) }
	jwt := encode(obj{"alg": "RS256"}) + "." + encode(obj{
		"sub": AccountID, "jti": fmt.Sprint(s.refreshCount), "exp": expiry.Unix(), "email": "user@example.com",
		"https://api.openai.com/auth": obj{"chatgpt_account_id": AccountID, "chatgpt_plan_type": "pro"},
	}) + ".c2ln"
	s.tokens = Tokens{Access: s.accessPrefix + jwt, Refresh: fmt.Sprintf("%srefresh-%d-token", s.accessPrefix, s.refreshCount), ID: jwt, Expiry: expiry}
}

// Tokens returns the only tokens that are valid.
func (s *Subscription) Tokens() Tokens {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tokens
}

// Counts returns how many requests to redeem a refresh token were granted and rejected.
func (s *Subscription) Counts() (granted, rejected int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refreshCount, s.rejectedCount
}

// Redeem exchanges the latest refresh token for new tokens that last a day, and rejects any other.
func (s *Subscription) Redeem(refreshToken string) (Tokens, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if refreshToken != s.tokens.Refresh {
		s.rejectedCount++
		return Tokens{}, false
	}
	s.refreshCount++
	s.issueTokens(time.Now().Add(24 * time.Hour))
	return s.tokens, true
}

// Expire ends the access token's life early.
func (s *Subscription) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens.Expiry = time.Now()
}

// ServeHTTP serves the token endpoints and the subscribers' APIs of Anthropic, OpenAI and Google.
func (s *Subscription) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/token"):
		s.serveRefresh(w, r)
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired) // Codex then uses HTTP
	case !s.isAuthorized(r):
		writeJSON(w, http.StatusUnauthorized, anthropic{}.errorBody(Step{Status: http.StatusUnauthorized, Text: "OAuth token has expired."}))
	case path == "/tokeninfo", strings.HasSuffix(path, "/userinfo"):
		writeJSON(w, http.StatusOK, obj{"expires_in": 3600, "scope": "email", "email": "user@example.com"})
	case strings.HasSuffix(path, "/accounts/check"):
		account := obj{"id": AccountID, "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
		writeJSON(w, http.StatusOK, obj{"accounts": []obj{account}})
	case path == "/v1internal:loadCodeAssist":
		writeJSON(w, http.StatusOK, obj{"currentTier": obj{"id": "standard-tier"}, "cloudaicompanionProject": "mock-project"})
	case path == "/v1internal:streamGenerateContent":
		s.serveCodeAssist(w, r)
	default:
		r.URL.Path = strings.Replace(path, "/backend-api/codex/", "/v1/", 1)
		s.Model.ServeHTTP(w, r)
	}
}

func (s *Subscription) isAuthorized(r *http.Request) bool {
	tokens := s.Tokens()
	return r.Header.Get("Authorization") == "Bearer "+tokens.Access && time.Now().Before(tokens.Expiry)
}

func (s *Subscription) serveRefresh(w http.ResponseWriter, r *http.Request) {
	var request struct {
		RefreshToken string `json:"refresh_token"`
	}
	body, err := readJSON(w, r, &request)
	if err != nil {
		form, _ := url.ParseQuery(string(body))
		request.RefreshToken = form.Get("refresh_token")
	}
	if s.OnRefresh != nil {
		s.OnRefresh()
	}
	tokens, ok := s.Redeem(request.RefreshToken)
	if !ok {
		writeJSON(w, http.StatusBadRequest, obj{"error": "invalid_grant", "error_description": "The refresh token has been used."})
		return
	}
	writeJSON(w, http.StatusOK, obj{
		"token_type": "Bearer", "access_token": tokens.Access, "refresh_token": tokens.Refresh, "id_token": tokens.ID,
		"expires_in": int(time.Until(tokens.Expiry).Seconds()), "scope": "user:inference",
	})
}

// serveCodeAssist serves Google's API for accounts, which wraps the requests and events of Gemini's.
func (s *Subscription) serveCodeAssist(w http.ResponseWriter, r *http.Request) {
	var wrapped struct {
		Model   string          `json:"model"`
		Request json.RawMessage `json:"request"`
	}
	if _, err := readJSON(w, r, &wrapped); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.URL.Path, r.Body = "/v1beta/models/"+wrapped.Model+":streamGenerateContent", io.NopCloser(bytes.NewReader(wrapped.Request))
	answer := httptest.NewRecorder()
	s.Model.ServeHTTP(answer, r)
	events := newSSE(w)
	for line := range strings.Lines(answer.Body.String()) {
		if event, ok := strings.CutPrefix(line, "data: "); ok {
			events.writeData(obj{"response": json.RawMessage(event)})
		}
	}
}
