package openclaw

import (
	"encoding/json"
	"strings"

	"github.com/paperclip/paperclip/adapter"
)

// The variables of an agent's env that substitute for the secret keys of [Config], so that
// those can be references to stored secrets.
const (
	tokenVariable    = "OPENCLAW_GATEWAY_TOKEN"
	passwordVariable = "OPENCLAW_GATEWAY_PASSWORD"
	keyVariable      = "OPENCLAW_DEVICE_KEY"
)

// Config is an agent's configuration.
type Config struct {
	adapter.Common
	// URL is the gateway's, with the scheme wss or, for an origin on the allow-list, ws.
	URL string `json:"url"`
	// Headers are sent in the WebSocket handshake. They, AuthToken, Password and
	// DevicePrivateKeyPEM are hidden when the agent is read.
	Headers map[string]string `json:"headers,omitempty"`
	// AuthToken is the gateway's shared token. Empty means OPENCLAW_GATEWAY_TOKEN in Env.
	AuthToken string `json:"authToken,omitempty"`
	// Password is the gateway's. Empty means OPENCLAW_GATEWAY_PASSWORD in Env.
	Password string `json:"password,omitempty"`
	// DevicePrivateKeyPEM is an Ed25519 key in PKCS #8. Empty means OPENCLAW_DEVICE_KEY in Env,
	// or else a key that is generated once and stored in the agent's home.
	DevicePrivateKeyPEM string `json:"devicePrivateKeyPem,omitempty"`
	// DisableDeviceAuth omits the device from the handshake.
	DisableDeviceAuth bool `json:"disableDeviceAuth,omitempty"`
	// ClientID, ClientMode, ClientVersion and Role default to gateway-client, backend,
	// paperclip and operator.
	ClientID      string `json:"clientId,omitempty"`
	ClientMode    string `json:"clientMode,omitempty"`
	ClientVersion string `json:"clientVersion,omitempty"`
	Role          string `json:"role,omitempty"`
	// Scopes default to operator.read and operator.write.
	Scopes Scopes `json:"scopes,omitempty"`
	// AgentID names one of the gateway's agents. Empty means its default one.
	AgentID string `json:"agentId,omitempty"`
	// SessionKeyStrategy is issue for a conversation on each task, run for a new one on each
	// run, or fixed for the one that SessionKey names. Empty means issue.
	SessionKeyStrategy string `json:"sessionKeyStrategy,omitempty"`
	// SessionKey defaults to paperclip.
	SessionKey string `json:"sessionKey,omitempty"`
	// PayloadTemplate's keys are added to the parameters of the gateway's agent method.
	PayloadTemplate map[string]json.RawMessage `json:"payloadTemplate,omitempty"`
	// PaperclipAPIURL is where the gateway's host reaches the engine. Empty means the engine's APIURL.
	PaperclipAPIURL string `json:"paperclipApiUrl,omitempty"`
	// WaitTimeoutMs bounds the run. Zero means that only TimeoutSec applies.
	WaitTimeoutMs int `json:"waitTimeoutMs,omitempty"`
}

// Scopes are a list or, in JSON, also a string with commas between them.
type Scopes []string

// UnmarshalJSON reads either form.
func (s *Scopes) UnmarshalJSON(data []byte) error {
	var list string
	if json.Unmarshal(data, &list) != nil {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = strings.Fields(strings.ReplaceAll(list, ",", " "))
	return nil
}

const schema = `{
	"type": "object",
	"additionalProperties": false,
	"required": ["url"],
	"$defs": {"name": {"type": "string", "pattern": "^[A-Za-z0-9_.+-]{0,100}$"}},
	"properties": {
		"url": {"type": "string", "maxLength": 8192, "pattern": "^wss?://[^\\s/?#@]+(/[^\\s?#]*)?$",
			"description": "The gateway, without credentials or a query. A ws:// or private address must be on the operator's allow-list."},
		"headers": {"type": "object", "writeOnly": true, "maxProperties": 100,
			"propertyNames": {"pattern": "^[A-Za-z0-9_.-]{1,200}$"},
			"additionalProperties": {"type": "string", "maxLength": 8192, "pattern": "^[^\\x00-\\x1f\\x7f]*$"},
			"description": "Headers that open the WebSocket. x-openclaw-token, x-openclaw-auth or Authorization can stand in for authToken."},
		"authToken": {"type": "string", "writeOnly": true, "maxLength": 8192,
			"description": "The gateway's shared token. The default is OPENCLAW_GATEWAY_TOKEN in env."},
		"password": {"type": "string", "writeOnly": true, "maxLength": 8192,
			"description": "The gateway's password. The default is OPENCLAW_GATEWAY_PASSWORD in env."},
		"devicePrivateKeyPem": {"type": "string", "writeOnly": true, "maxLength": 8192,
			"description": "An Ed25519 key in PKCS #8. The default is OPENCLAW_DEVICE_KEY in env, or else a key kept in the agent's home."},
		"disableDeviceAuth": {"type": "boolean", "description": "Leaves the device out of the handshake."},
		"autoPairOnFirstConnect": {"const": false, "description": "The engine never approves its own device."},
		"clientId": {"$ref": "#/$defs/name", "description": "The default is gateway-client."},
		"clientMode": {"$ref": "#/$defs/name", "description": "The default is backend."},
		"clientVersion": {"$ref": "#/$defs/name", "description": "The default is paperclip."},
		"role": {"$ref": "#/$defs/name", "description": "The default is operator."},
		"scopes": {"type": ["array", "string"], "maxItems": 50, "maxLength": 1000, "items": {"$ref": "#/$defs/name"},
			"description": "The default is operator.read and operator.write."},
		"agentId": {"$ref": "#/$defs/name", "description": "One of the gateway's agents. The default is its default one."},
		"sessionKeyStrategy": {"enum": ["", "issue", "run", "fixed"],
			"description": "A conversation for each task, a fresh one for each run, or the one of sessionKey. The default is issue."},
		"sessionKey": {"type": "string", "maxLength": 200, "description": "The conversation of the fixed strategy. The default is paperclip."},
		"payloadTemplate": {"type": "object",
			"properties": {"message": false, "text": false, "extraSystemPrompt": false, "sessionKey": false, "idempotencyKey": false, "agentId": false},
			"description": "Further parameters of the gateway's agent method, such as thinking."},
		"paperclipApiUrl": {"type": "string", "maxLength": 8192, "pattern": "^(https?://[^\\s/?#@]+[^\\s?#]*)?$",
			"description": "Where the gateway's host reaches the engine. The default is the engine's own API URL."},
		"waitTimeoutMs": {"type": "integer", "minimum": 0, "maximum": 604800000,
			"description": "The longest that the run may take. With 0, only timeoutSec applies."}
	}
}`
