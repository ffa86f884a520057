package openclaw

import (
	"testing"

	"github.com/paperclip/paperclip/adapter"
)

// DeleteConversations has a gateway lose those that the adapter began, as its owner might.
func (a *Adapter) DeleteConversations(t *testing.T, cfg Config) {
	t.Helper()
	cfg.Scopes = Scopes{"operator.admin"}
	creds, err := loadCredentials(cfg, &adapter.Request{})
	if err != nil {
		t.Fatal(err)
	}
	l, err := creds.connect(t.Context(), a.client)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	list, err := callMethod[struct{ Sessions []struct{ Key string } }](t.Context(), l, "sessions.list", object{"search": "paperclip:"})
	for i := 0; i < len(list.Sessions) && err == nil; i++ {
		_, err = callMethod[struct{}](t.Context(), l, "sessions.delete", object{"key": list.Sessions[i].Key})
	}
	if err != nil {
		t.Fatal(err)
	}
}
