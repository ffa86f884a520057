package secret

import "github.com/paperclip/paperclip/core"

// KeyringID names a [Keyring].
type KeyringID = core.ID[keyringKind]

type keyringKind struct{}

// Keyring is the stored record of one master key. It belongs to no company. Each rotation
// or reset adds one, and the one with the highest Number is current.
type Keyring struct {
	core.Record[KeyringID]
	// Number counts from 1.
	Number      int
	Fingerprint string
	// WrappedKeys are the data keys, encrypted under the master key. A rotation erases those of the keyring that it replaces.
	WrappedKeys string
	// ReencryptionPending says that values may still be stored in clear or under an earlier data key.
	ReencryptionPending bool
}

// LossKind is the kind of record that a [Loss] is about.
type LossKind string

// The kinds of loss.
const (
	// LostSecret needs a new value. Until then, the runs that need it fail.
	LostSecret LossKind = "secret"
	// LostAgentConfig lacks its hidden values, and is paused unless it is a pending hire.
	LostAgentConfig LossKind = "agent"
	// LostProjectEnv lacks its plain variables.
	LostProjectEnv LossKind = "project"
	// LostApprovalPayload is an open approval whose payload lacks its hidden values.
	LostApprovalPayload LossKind = "approval"
	// LostWebhook is an outbound webhook that needs its URL again, and a new signing secret.
	LostWebhook LossKind = "webhook"
	// LostTrigger is a routine's webhook that rejects deliveries until it has a new secret.
	LostTrigger LossKind = "trigger"
)

// Loss is a record that depends on a master key which is lost.
type Loss struct {
	Kind      LossKind       `json:"kind"`
	CompanyID core.CompanyID `json:"companyId"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	// Fields are the paths of the hidden values of a configuration, such as "env.API_KEY".
	Fields []string `json:"fields,omitzero"`
}
