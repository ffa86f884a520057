//go:build unix

package main

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func encodeMasterKey(fill string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(fill, 32)))
}

func (s *installation) newShell() shell {
	return newShell(s.t, "PAPERCLIP_DATA_DIR="+s.dir).withEnv(s.env...)
}

func TestNodeWithOnlyTheDatabaseURLIsRejected(t *testing.T) {
	database := envDatabase + "=" + pgtest.URL(t)
	first, second := newInstallation(t, database), newInstallation(t, database)
	first.serve()
	first.newShell().run(0, "doctor", `ok +master key.*fingerprint`)

	second.newShell().run(1, "serve --listen 127.0.0.1:0", "does not match the database", envMasterKey, "master-key reset")
	_ = testenv.AssertErrorIs(os.Stat(filepath.Join(second.dir, "master.key")))(t, fs.ErrNotExist)
	second.newShell().run(1, "doctor", `failed +master key.*does not exist`)
	second.newShell().withEnv(envMasterKey+"="+encodeMasterKey("a")).run(1, "doctor", `failed +master key.*does not match`)

	second.env = append(second.env, envMasterKey+"="+string(testenv.Must(os.ReadFile(filepath.Join(first.dir, "master.key")))(t)))
	second.key = first.key
	second.newShell().run(0, "doctor", `ok +master key`)
	second.serve().stop()
}

func TestMasterKeyIsRotatedAndResetFromTheCommandLine(t *testing.T) {
	forEachStore(t, func(t *testing.T, s *installation) {
		sh, keyFile := s.newShell(), filepath.Join(s.dir, "master.key")
		server := s.serve()
		company := "/companies/" + callAPI[record](server, "POST", "/companies", object{"name": "Acme"}).ID
		callAPI[record](server, "POST", company+"/secrets", object{"name": "deploy", "value": "a value"})
		sh.run(1, "master-key rotate", "stop it first")
		server.stop()

		oldKey := testenv.Must(os.ReadFile(keyFile))(t)
		sh.run(0, "master-key rotate", "fingerprint [0-9a-f]{16}")
		sh.run(0, "doctor", `ok +master key`)
		sh.withEnv(envMasterKey+"="+string(oldKey)).run(1, "doctor", `failed +master key`)
		sh.run(1, "master-key reset --yes", "nothing to reset")

		inEnv := sh.withEnv(envMasterKey + "=" + string(testenv.Must(os.ReadFile(keyFile))(t)))
		inEnv.run(1, "master-key rotate", envNewMasterKey)
		inEnv.withEnv(envNewMasterKey+"="+encodeMasterKey("b")).run(0, "master-key rotate", "Start every node")
		sh.withEnv(envMasterKey+"="+encodeMasterKey("b")).run(0, "doctor", `ok +master key`)

		testenv.Check(t, os.Remove(keyFile))
		sh.run(1, "master-key reset", `secret +"deploy"`, "nothing was changed")
		sh.run(1, "doctor", `failed +master key`)
		sh.run(0, "master-key reset --yes", `secret +"deploy".*rotate it`)
		testenv.Equal(t, "secrets", len(callAPI[[]record](s.serve(), "GET", company+"/secrets", nil)), 1)
	})
}
