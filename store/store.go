// Package store defines the interface between an engine and its database.
//
// Open one with the postgres, sqlite or memory package. To write another, make it
// pass the storetest package.
package store

import (
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/plugin"
)

// Store keeps an engine's records. It holds no business rule. Each package declares
// the part that it uses, and embeds the parts of the packages below it. It has no
// optional interfaces, so a struct that embeds a Store keeps all of its behaviour.
type Store interface {
	heartbeat.Store
	routine.Store
	plugin.Store
	webhook.Store

	// Files returns the paths of the local files that hold the store's data or
	// credentials, whether or not they exist yet. The engine hides them from agents.
	Files() []string
}
