package storetest_test

import (
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store"
	"github.com/paperclip/paperclip/store/storetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestStores(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) store.Store { return testenv.Open(t, name) })
		})
	}
}
