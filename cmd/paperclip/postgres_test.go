//go:build unix

package main

import (
	"fmt"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestServeAndDoctorFollowLibpqAndReportAReadOnlyDatabase(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs SSL_CERT_FILE to replace the system's root certificates")
	}
	server := pgtest.StartSecure(t)
	server.Exec(t, "CREATE ROLE alice LOGIN PASSWORD 'hunter2'")
	server.Exec(t, "CREATE DATABASE alice OWNER alice")
	s := newInstallation(t, fmt.Sprintf("%s=host=127.0.0.1 port=%d user=alice sslrootcert=system", envDatabase, server.Port()),
		"PGPASSWORD=hunter2", "SSL_CERT_FILE="+server.RootCert)
	runDoctor := func() *progtest.Program { return progtest.New(t, s.env, "doctor", "--data-dir", s.dir).Start() }
	runDoctor().Stdout.Await(`ok +database`)

	r := s.serve()
	waitForHealth := func(expected int) {
		for {
			status, _ := sendRequest("GET", r.url+"/api/health", "", nil)
			if status == expected {
				return
			}
			testenv.Equal(t, "the server answers", status != 0, true)
			time.Sleep(20 * time.Millisecond) // a change sends no signal
		}
	}
	server.Exec(t, "ALTER DATABASE alice SET default_transaction_read_only = on")
	server.Exec(t, "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'alice'")
	waitForHealth(http.StatusServiceUnavailable)
	doctor := runDoctor()
	doctor.WantExit(1)
	doctor.Stdout.Await(`failed +health .*cannot be written`)

	server.Exec(t, "ALTER DATABASE alice RESET default_transaction_read_only")
	waitForHealth(http.StatusOK) // on new connections, after the server has unset PGPASSWORD
	r.stop()
	r.WantNo("hunter2")
}
